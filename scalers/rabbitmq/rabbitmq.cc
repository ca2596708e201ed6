#include <algorithm>
#include <array>

#include "scalers/auth/entra.h"
#include "scalers/auth/oauth.h"
#include "scalers/rabbitmq/amqp_client.h"
#include "scalers/rabbitmq/management.h"

namespace weir::scalers {
namespace {

using rabbitmq::AmqpClient;

constexpr double kDefaultTarget = 20;
constexpr size_t kMaxNameBytes = 255;
constexpr int kMaxPageSize = 500;

// In the order of rabbitmq::Mode and rabbitmq::Operation.
constexpr auto kModes =
    std::to_array<std::string_view>({"QueueLength", "MessageRate", "DeliverGetRate",
                                     "PublishedToDeliveredRatio", "ExpectedQueueConsumptionTime"});
constexpr auto kOperations = std::to_array<std::string_view>({"sum", "max", "avg"});

template <class Enum>
Enum Choice(const auto& names, std::string_view name) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

Result<> Check(const Settings& settings) {
  if (settings.Has("queueLength") && (settings.Has("mode") || settings.Has("value"))) {
    return Fail("give either queueLength, or mode and value");
  }
  if (settings.Has("mode") != settings.Has("value")) return Fail("give both mode and value");
  if (settings.Integer("pageSize") > kMaxPageSize)
    return Fail("pageSize must be at most {}", kMaxPageSize);
  if (!settings.Bool("useRegex") && settings.Text("queueName").size() > kMaxNameBytes) {
    return Fail("queueName is longer than AMQP's {} bytes", kMaxNameBytes);
  }
  return {};
}

Thresholds ParseThresholds(const Settings& settings) {
  const char* target = settings.Has("value") ? "value" : "queueLength";
  return {settings.Has(target) ? settings.Number(target) : kDefaultTarget,
          settings.Number("activationValue")};
}

bool UsesIdentity(const Settings& settings) {
  return settings.config().identity.provider == PodIdentity::Provider::kAzureWorkload;
}

struct AmqpOptions {
  AmqpClient::Options client;
  std::string queue;
  Thresholds thresholds;
  Duration timeout;
};

Result<AmqpOptions> ParseAmqp(const Settings& settings) {
  if (settings.Bool("useRegex") || settings.Bool("excludeUnacknowledged") ||
      settings.Text("mode") != kModes[0] || settings.Has("oauthTokenURI") ||
      UsesIdentity(settings)) {
    return Fail(
        "useRegex, excludeUnacknowledged, the rate modes and tokens need the management API: "
        "give an http or https URL as host");
  }
  auto client = AmqpClient::ParseUrl(settings.Text("host"));
  if (!client) return tl::make_unexpected(client.error().In("host"));
  if (settings.Has("vhostName")) client->vhost = settings.Text("vhostName");
  if (client->vhost.size() > kMaxNameBytes) return Fail("the vhost's name is too long");
  if (settings.Has("username")) {
    client->username = settings.Text("username");
    client->password = settings.Text("password");
  }
  if (client->tls) {
    WEIR_TRY(client->tls, ParseTls(settings));
    client->by_certificate = settings.Has("cert") && !settings.Has("password") &&
                             settings.Text("host").find('@') == std::string::npos;
  }
  return AmqpOptions{std::move(*client), settings.Text("queueName"), ParseThresholds(settings),
                     settings.deadline()};
}

class AmqpScaler : public Scaler {
 public:
  AmqpScaler(Runtime& runtime, AmqpOptions options) : options_(std::move(options)) {
    const AmqpClient::Options& client = options_.client;
    clients_ = runtime.Share<BlockingPool<AmqpClient>>(
        ShareKey({client.endpoint.Text(), client.vhost, client.username, client.password,
                  client.by_certificate ? "external" : "", TlsShareKey(client.tls)}),
        runtime, client);
  }

  Task<Result<Reading>> Read() override {
    auto ask = [queue = options_.queue, deadline = Deadline(options_.timeout)](AmqpClient& client) {
      return client.Ready(queue, deadline);
    };
    WEIR_CO_TRY(const int64_t ready, co_await clients_->Run(std::move(ask)));
    Reading reading = options_.thresholds.Measure(static_cast<double>(ready), Counts::kWaiting);
    reading.waiting = reading.value;
    co_return reading;
  }

 private:
  AmqpOptions options_;
  std::shared_ptr<BlockingPool<AmqpClient>> clients_;
};

struct HttpOptions {
  http::Access access;
  rabbitmq::Selection selection;
  rabbitmq::Measurement measurement;
};

// The last segment of the path is the vhost, and those before it lead to the API.
http::Url VhostUrl(const http::Url& host, const std::string& chosen) {
  std::string path = host.escaped_path();
  if (path.ends_with("//")) path.pop_back();
  const size_t slash = path.rfind('/');
  const std::string vhost = chosen.empty() ? http::PercentDecode(path.substr(slash + 1)) : chosen;
  return host.WithEscapedPath(path.substr(0, slash) + "/api/queues")
      .Child(vhost.empty() ? "/" : vhost);
}

Result<HttpOptions> ParseHttp(const Settings& settings) {
  const auto host = http::Url::Parse(settings.Text("host"));
  if (!host) return tl::make_unexpected(host.error().In("host"));
  HttpOptions options{
      .selection = {VhostUrl(*host, settings.Text("vhostName")), settings.Text("queueName"),
                    settings.Bool("useRegex"), settings.Integer("pageSize")},
      .measurement = {Choice<rabbitmq::Mode>(kModes, settings.Text("mode")),
                      Choice<rabbitmq::Operation>(kOperations, settings.Text("operation")),
                      settings.Bool("excludeUnacknowledged"), ParseThresholds(settings)}};
  http::Access& access = options.access;
  WEIR_TRY(access.tls, ParseTls(settings));
  if (UsesIdentity(settings) != settings.Has("workloadIdentityResource")) {
    return Fail("podIdentity azure-workload and workloadIdentityResource go together");
  }
  if (UsesIdentity(settings)) {
    WEIR_TRY(access.authorizer,
             auth::EntraAuthorizer(settings.config(),
                                   auth::AzureResource(settings.Text("workloadIdentityResource"))));
  } else if (settings.Has("oauthTokenURI")) {
    WEIR_TRY(access.authorizer, auth::ParseOAuth(settings, access.tls));
  } else if (settings.Has("username")) {
    access.headers.emplace_back(
        "Authorization",
        http::BasicAuthorization(settings.Text("username"), settings.Text("password")));
  }
  return options;
}

class HttpScaler : public Scaler {
 public:
  HttpScaler(Runtime& runtime, HttpOptions options)
      : session_(runtime, *this, std::move(options.access)),
        selection_(std::move(options.selection)),
        measurement_(options.measurement) {}

  Task<Result<Reading>> Read() override {
    WEIR_CO_TRY(const auto queues, co_await rabbitmq::FetchQueues(session_, selection_));
    co_return measurement_.Of(queues);
  }

 private:
  http::Session session_;
  rabbitmq::Selection selection_;
  rabbitmq::Measurement measurement_;
};

Result<ScalerFactory> PrepareEither(const Settings& settings) {
  const std::string& host = settings.Text("host");
  const std::string scheme = Lowercase(host.substr(0, host.find("://")));
  const bool is_amqp = scheme == "amqp" || scheme == "amqps";
  if (!is_amqp && scheme != "http" && scheme != "https") {
    return Fail("host must be a URL that starts with amqp://, amqps://, http:// or https://");
  }
  if (settings.Text("protocol") == (is_amqp ? "http" : "amqp")) {
    return Fail("protocol is {}, but host starts with {}://", settings.Text("protocol"), scheme);
  }
  if (settings.Text("tls") == "enable" && !scheme.ends_with('s')) {
    return Fail("tls is enable, so host must start with {}s://", scheme);
  }
  if (settings.Has("username") != settings.Has("password")) {
    return Fail("give both username and password, or neither");
  }
  return is_amqp ? Prepare<AmqpScaler, ParseAmqp>(settings)
                 : Prepare<HttpScaler, ParseHttp>(settings);
}

Keys QueueKeys() {
  return {
      {.name = "queueName", .required = true, .help = "The queue, or a pattern with `useRegex`."},
      {.name = "mode",
       .fallback = kModes[0],
       .allowed = {kModes.begin(), kModes.end()},
       .help = "What to measure. All but the first need HTTP."},
      {.name = "value",
       .kind = Kind::kNumber,
       .positive = true,
       .help = "How much of that one Job takes; 20 if neither this nor `mode` is set."},
      {.name = "queueLength",
       .kind = Kind::kNumber,
       .positive = true,
       .help = "The older name for `value` with `QueueLength`."},
      {.name = "activationValue",
       .kind = Kind::kNumber,
       .fallback = "0",
       .help = "No Job starts until the value is above this."},
      {.name = "excludeUnacknowledged",
       .kind = Kind::kBool,
       .fallback = "false",
       .help = "Over HTTP, count only ready messages."},
      {.name = "useRegex",
       .kind = Kind::kBool,
       .fallback = "false",
       .help = "Over HTTP, read every queue that matches."},
      {.name = "operation",
       .fallback = kOperations[0],
       .allowed = {kOperations.begin(), kOperations.end()},
       .help = "How to combine those queues."},
      {.name = "pageSize",
       .kind = Kind::kInteger,
       .fallback = "100",
       .positive = true,
       .help = "Queues in each request, at most 500. Up to 100 pages are read."},
  };
}

Keys ServerKeys() {
  return Keys{{.name = "host",
               .from = "MAE",
               .required = true,
               .help = "A URL, which may hold the login and, as its last segment, the vhost."},
              {.name = "protocol",
               .from = "MA",
               .fallback = "auto",
               .allowed = {"auto", "amqp", "http"},
               .help = "Must fit the URL."},
              {.name = "vhostName",
               .from = "MA",
               .help = "Instead of the URL's, which is `/` if it has none."},
              {.name = "username", .from = "AE", .help = "Instead of the URL's."},
              {.name = "password", .from = "AE", .help = "Instead of the URL's."},
              {.name = "workloadIdentityResource",
               .from = "A",
               .help = "Over HTTP, what the `azure-workload` token is for."},
              {.name = "tls",
               .from = "A",
               .allowed = {"enable", "disable"},
               .help = "`enable` insists on an `amqps` or `https` URL."}} +
         TlsKeys() + auth::OAuthKeys();
}

}  // namespace

TriggerType RabbitMq() {
  return {
      .name = "rabbitmq",
      .summary = "A RabbitMQ queue, over AMQP or the management API",
      .counts = "waiting messages; over HTTP also those in progress, apart",
      .tested_against = "rabbitmq-server; its tokens against a stand-in only",
      .notes =
          "AMQP gives the ready messages as they are now. The management API also gives the "
          "unacknowledged ones and rates, but some seconds late, and needs a user with a "
          "management tag. A pattern that matches no queue reads as zero. While nothing is being "
          "delivered, the last two modes ask for one Job.\n\n"
          "Over AMQP, triggers with the same login share up to four connections, and a client "
          "certificate without a password logs in by SASL EXTERNAL.",
      .keys = QueueKeys() + ServerKeys(),
      .identities = {PodIdentity::Provider::kAzureWorkload},
      .check = Check,
      .prepare = PrepareEither};
}

}  // namespace weir::scalers
