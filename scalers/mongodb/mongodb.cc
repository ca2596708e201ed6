#include "scalers/mongodb/client.h"
#include "scalers/net/endpoint.h"
#include "scalers/query_keys.h"
#include "scalers/scaler.h"

namespace weir::scalers {
namespace {

using Clients = BlockingPool<mongodb::Client>;

struct Options {
  mongodb::Client::Options client;
  mongodb::Query query;
  Thresholds thresholds;
  Counts counts;
};

Result<> Check(const Settings& settings) {
  return mongodb::CheckFilter(settings.Text("query")).map_error([](const Error& error) {
    return error.In("query");
  });
}

Result<std::string> MakeUri(const Settings& settings) {
  if (settings.Has("connectionString")) return settings.Text("connectionString");
  const bool by_srv = settings.Text("scheme") == "mongodb+srv";
  if (!settings.Has("host") || !(by_srv || settings.Has("port"))) {
    return Fail("give connectionString, or host and port");
  }
  if (settings.Has("username") != settings.Has("password")) {
    return Fail("give both username and password, or neither");
  }
  WEIR_TRY(const Endpoint endpoint,
           Endpoint::Make(settings.Text("host"), by_srv ? "27017" : settings.Text("port")));
  const std::string user = fmt::format("{}:{}@", PercentEncode(settings.Text("username")),
                                       PercentEncode(settings.Text("password")));
  return fmt::format("{}://{}{}/{}", settings.Text("scheme"), settings.Has("username") ? user : "",
                     by_srv ? endpoint.host : endpoint.Text(),
                     PercentEncode(settings.Text("dbName")));
}

Result<Options> Parse(const Settings& settings) {
  Options options{
      .client = {.force_tls = settings.Text("tls") == "enable", .timeout = settings.deadline()},
      .query = {settings.Text("dbName"), settings.Text("collection"), settings.Text("query")},
      .thresholds = {settings.Number("queryValue"), settings.Number("activationQueryValue")},
      .counts = ParseQueryCounts(settings)};
  WEIR_TRY(options.client.uri, MakeUri(settings));
  WEIR_CHECK(mongodb::CheckUri(options.client.uri));
  WEIR_TRY(options.client.tls, ParseCertificates(settings));
  return options;
}

class MongoDbScaler : public Scaler {
 public:
  MongoDbScaler(Runtime& runtime, Options options) : options_(std::move(options)) {
    const mongodb::Client::Options& client = options_.client;
    clients_ = runtime.Share<Clients>(
        ShareKey({client.uri, client.force_tls ? "tls" : "", TlsShareKey(client.tls),
                  std::to_string(client.timeout.count())}),
        runtime, client);
  }

  Task<Result<Reading>> Read() override {
    auto count = [query = options_.query, deadline = Deadline(options_.client.timeout)](
                     mongodb::Client& client) { return client.Count(query, deadline); };
    WEIR_CO_TRY(const int64_t documents, co_await clients_->Run(std::move(count)));
    co_return options_.thresholds.Measure(static_cast<double>(documents), options_.counts);
  }

 private:
  Options options_;
  std::shared_ptr<Clients> clients_;
};

}  // namespace

TriggerType MongoDb() {
  return {
      .name = "mongodb",
      .summary = "The documents that match a MongoDB filter",
      .counts = "what the filter matches",
      .tested_against = "mongod, alone: no replica set or `mongodb+srv`",
      .notes =
          "A collection that does not exist is an error, where KEDA reads zero. Triggers with "
          "the same login share up to four clients. A connection string may not name a file "
          "or a socket, or use `GSSAPI` or `MONGODB-AWS`. Certificates are not checked by OCSP.",
      .keys =
          Keys{
              {.name = "dbName", .from = "AM", .required = true, .help = "The database."},
              {.name = "collection", .required = true, .help = "The collection."},
              {.name = "query", .required = true, .help = "A filter, in Extended JSON."},
              {.name = "queryValue",
               .kind = Kind::kNumber,
               .required = true,
               .positive = true,
               .help = "Documents for each Job."},
              {.name = "activationQueryValue",
               .kind = Kind::kNumber,
               .fallback = "0",
               .help = "No Job starts until more documents than this match."},
              QueryCountsKey(),
              {.name = "connectionString", .from = "AME", .help = "Instead of the next five keys."},
              {.name = "scheme",
               .from = "AM",
               .fallback = "mongodb",
               .allowed = {"mongodb", "mongodb+srv"},
               .help = "The second needs no port."},
              {.name = "host", .from = "AM", .help = "The server."},
              {.name = "port", .from = "AM", .help = "Its port."},
              {.name = "username", .from = "AM", .help = "A user of `dbName`."},
              {.name = "password", .from = "AME", .help = "The user's password."},
              {.name = "tls",
               .from = "A",
               .allowed = {"enable", "disable"},
               .help = "Use TLS even if the connection string does not ask for it."}} +
          CertificateKeys(),
      .timeout = "10s",
      .check = Check,
      .prepare = Prepare<MongoDbScaler, Parse>};
}

}  // namespace weir::scalers
