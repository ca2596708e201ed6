#include "scalers/kafka/client.h"
#include "scalers/net/endpoint.h"

namespace weir::scalers {
namespace {

using Clients = BlockingPool<kafka::Client>;

struct Options {
  kafka::Client::Options client;
  kafka::Query query;
  kafka::LagPolicy policy;
  Duration timeout;
};

Result<> Check(const Settings& settings) {
  if (settings.Integer("activationLagThreshold") < 0) {
    return Fail("activationLagThreshold must not be negative");
  }
  for (const char* other : {"allowIdleConsumers", "ensureEvenDistributionOfPartitions"}) {
    if (settings.Bool("limitToPartitionsWithLag") && settings.Bool(other)) {
      return Fail("limitToPartitionsWithLag and {} exclude each other", other);
    }
  }
  WEIR_CHECK(kafka::PartitionSet::Parse(settings.List("partitionLimitation")));
  return {};
}

Result<kafka::Client::Options> ParseClient(const Settings& settings) {
  std::vector<std::string> brokers;
  for (const std::string& text : settings.List("bootstrapServers")) {
    const auto endpoint = Endpoint::Parse(text, "9092");
    if (!endpoint) return tl::make_unexpected(endpoint.error().In("bootstrapServers"));
    brokers.push_back(endpoint->Text());
  }
  const StringMap mechanisms = {
      {"plaintext", "PLAIN"}, {"scram_sha256", "SCRAM-SHA-256"}, {"scram_sha512", "SCRAM-SHA-512"}};
  kafka::Client::Options client{.brokers = Join(brokers, ","),
                                .group = settings.Text("consumerGroup"),
                                .mechanism = std::string(Lookup(mechanisms, settings.Text("sasl"))),
                                .username = settings.Text("username"),
                                .password = settings.Text("password")};
  if (!client.mechanism.empty() && (client.username.empty() || client.password.empty())) {
    return Fail("sasl needs the authentication parameters username and password");
  }
  if (settings.Text("tls") == "enable") {
    WEIR_TRY(client.tls, ParseTls(settings));
  }
  return client;
}

Result<Options> Parse(const Settings& settings) {
  Options options{
      .query = {.topic = settings.Text("topic")},
      .policy = {.thresholds = {settings.Number("lagThreshold"),
                                settings.Number("activationLagThreshold")},
                 .start_at_earliest = settings.Text("offsetResetPolicy") == "earliest",
                 .zero_without_commit = settings.Bool("scaleToZeroOnInvalidOffset"),
                 .allow_idle_consumers = settings.Bool("allowIdleConsumers"),
                 .limit_to_lagging = settings.Bool("limitToPartitionsWithLag"),
                 .even_distribution = settings.Bool("ensureEvenDistributionOfPartitions"),
                 .exclude_persistent = settings.Bool("excludePersistentLag")},
      .timeout = settings.deadline()};
  if (options.query.topic.empty() &&
      (options.policy.limit_to_lagging || options.policy.even_distribution ||
       settings.Has("partitionLimitation"))) {
    return Fail(
        "partitionLimitation, limitToPartitionsWithLag and ensureEvenDistributionOfPartitions need "
        "topic");
  }
  WEIR_TRY(options.query.partitions,
           kafka::PartitionSet::Parse(settings.List("partitionLimitation")));
  WEIR_TRY(options.client, ParseClient(settings));
  return options;
}

class KafkaScaler : public Scaler {
 public:
  KafkaScaler(Runtime& runtime, Options options)
      : query_(std::move(options.query)), timeout_(options.timeout), meter_(options.policy) {
    const kafka::Client::Options& client = options.client;
    clients_ = runtime.Share<Clients>(
        ShareKey({client.brokers, client.group, client.mechanism, client.username, client.password,
                  TlsShareKey(client.tls)}),
        runtime, client);
  }

  Task<Result<Reading>> Read() override {
    auto fetch = [query = query_, deadline = Deadline(timeout_)](kafka::Client& client) {
      return client.Offsets(query, deadline);
    };
    WEIR_CO_TRY(const auto partitions, co_await clients_->Run(std::move(fetch)));
    co_return meter_.Measure(partitions, Now());
  }

 private:
  kafka::Query query_;
  Duration timeout_;
  kafka::LagMeter meter_;
  std::shared_ptr<Clients> clients_;
};

Key Flag(std::string_view name, std::string_view help) {
  return {.name = name, .kind = Kind::kBool, .fallback = "false", .help = help};
}

Keys LagKeys() {
  return {
      {.name = "consumerGroup", .from = "ME", .required = true, .help = "The workers' group."},
      {.name = "topic",
       .from = "ME",
       .help = "Without it, every topic that the group has offsets in."},
      {.name = "lagThreshold",
       .kind = Kind::kInteger,
       .fallback = "10",
       .positive = true,
       .help = "Records for each Job."},
      {.name = "activationLagThreshold",
       .kind = Kind::kInteger,
       .fallback = "0",
       .help = "No Job starts until the lag is above this."},
      {.name = "offsetResetPolicy",
       .fallback = "latest",
       .allowed = {"latest", "earliest"},
       .help = "A partition without a commit has a lag of 1, or of all its records."},
      Flag("scaleToZeroOnInvalidOffset", "A partition without a commit has no lag."),
      Flag("allowIdleConsumers", "Allow more Jobs than partitions."),
      Flag("limitToPartitionsWithLag", "Allow no more Jobs than partitions with lag."),
      Flag("ensureEvenDistributionOfPartitions",
           "Round the Jobs up to a divisor of the partitions."),
      Flag("excludePersistentLag",
           "Leave out a partition that has had lag but no commit for 5 minutes."),
      {.name = "partitionLimitation",
       .kind = Kind::kList,
       .help = "Only these, such as `1,2,10-20`."},
  };
}

Keys ClientKeys() {
  return Keys{{.name = "bootstrapServers",
               .kind = Kind::kList,
               .from = "ME",
               .required = true,
               .help = "Brokers, as `host:port`."},
              {.name = "version", .help = "Not needed: the protocol's version is negotiated."},
              {.name = "fullMetadata",
               .kind = Kind::kBool,
               .help = "Not needed: only the topics in use are asked for."},
              {.name = "sasl",
               .from = "MA",
               .fallback = "none",
               .allowed = {"none", "plaintext", "scram_sha256", "scram_sha512"},
               .help = "How to log in."},
              {.name = "username", .from = "A", .help = "For `sasl`."},
              {.name = "password", .from = "A", .help = "For `sasl`."},
              {.name = "saslTokenProvider",
               .aliases = {"awsRegion", "oauthTokenEndpointUri", "oauthExtensions"},
               .from = "MA",
               .fallback = "bearer",
               .unsupported = true,
               .help = "Use SCRAM, PLAIN or a client certificate."},
              {.name = "keytab",
               .aliases = {"realm", "kerberosConfig", "kerberosServiceName", "kerberosDisableFAST"},
               .from = "A",
               .unsupported = true,
               .help = "Use SCRAM, PLAIN or a client certificate."},
              {.name = "tls",
               .from = "MA",
               .fallback = "disable",
               .allowed = {"enable", "disable"},
               .help = "Use TLS."}} +
         TlsKeys();
}

}  // namespace

TriggerType Kafka() {
  return {.name = "kafka",
          .summary = "The lag of a Kafka consumer group",
          .counts = "waiting and in-progress records together",
          .tested_against = "Apache Kafka",
          .notes =
              "Weir never joins the group, and needs only Describe on it and on the topic. "
              "Records that retention has deleted do not count. The value is cut so that "
              "there is at most one Job for each partition. Triggers with the same brokers, group "
              "and login share up to four clients.\n\n"
              "SCRAM with Kafka 4 needs a Weir built with librdkafka 2.6.1 or later. Debian "
              "12 has 2.0.2, with which SCRAM works up to Kafka 3.9.",
          .keys = LagKeys() + ClientKeys(),
          .timeout = "10s",
          .check = Check,
          .prepare = Prepare<KafkaScaler, Parse>};
}

}  // namespace weir::scalers
