// redis, redis-sentinel and redis-cluster

#include <algorithm>
#include <array>

#include "scalers/redis/key_client.h"

namespace weir::scalers {
namespace {

using redis::Topology;

struct Options {
  redis::Deployment deployment;
  std::string key;
  Thresholds thresholds;
};

template <Topology kTopology>
Result<Options> Parse(const Settings& settings) {
  WEIR_TRY(auto deployment, redis::ParseDeployment(settings, kTopology));
  return Options{std::move(deployment),
                 settings.Text("listName"),
                 {settings.Number("listLength"), settings.Number("activationListLength")}};
}

struct Collection {
  std::string_view type;
  const char* size_command;
};

// Redis deletes a collection when it empties, so a missing key is an empty queue.
constexpr auto kCollections = std::to_array<Collection>(
    {{"list", "LLEN"}, {"none", "LLEN"}, {"set", "SCARD"}, {"zset", "ZCARD"}, {"hash", "HLEN"}});

class ListScaler : public Scaler {
 public:
  ListScaler(Runtime& runtime, Options options)
      : client_(runtime, std::move(options.deployment), std::move(options.key), *this),
        thresholds_(options.thresholds) {}

  Task<Result<Reading>> Read() override {
    WEIR_CO_CHECK(co_await client_.Locate());
    WEIR_CO_TRY(redis::Reply size, co_await client_.Call({size_command_, client_.key()}));
    if (size.ErrorCode() == "WRONGTYPE") {
      WEIR_CO_CHECK(co_await LearnType());
      WEIR_CO_TRY(size, co_await client_.Call({size_command_, client_.key()}));
    }
    if (!size.integer) co_return client_.Refusal(size, size_command_);
    Reading reading = thresholds_.Measure(static_cast<double>(*size.integer), Counts::kWaiting);
    reading.waiting = reading.value;
    co_return reading;
  }

 private:
  Task<Result<>> LearnType() {
    WEIR_CO_TRY(const redis::Reply type, co_await client_.Call({"TYPE", client_.key()}));
    if (type.is_error) co_return client_.Refusal(type, "TYPE");
    const auto* found = std::ranges::find(kCollections, type.text, &Collection::type);
    if (found == kCollections.end()) {
      co_return Fail("the key {} is not a list, set, sorted set or hash: {}", client_.key(),
                     type.text == "stream" ? "use the redis-streams trigger" : "check listName");
    }
    size_command_ = found->size_command;
    co_return Result<>();
  }

  redis::KeyClient client_;
  Thresholds thresholds_;
  const char* size_command_ = "LLEN";  // of the type last seen, so that a read is one command
};

template <Topology kTopology>
TriggerType Lists(std::string_view name, std::string_view summary, std::string_view notes) {
  return {.name = name,
          .summary = summary,
          .counts = "waiting items",
          .tested_against = "redis-server",
          .notes = notes,
          .keys = Keys{{.name = "listName", .required = true, .help = "The key."},
                       {.name = "listLength",
                        .kind = Kind::kInteger,
                        .fallback = "5",
                        .positive = true,
                        .help = "Items for each Job."},
                       {.name = "activationListLength",
                        .kind = Kind::kInteger,
                        .fallback = "0",
                        .help = "No Job starts until there are more items than this."}} +
                  redis::DeploymentKeys(kTopology),
          .prepare = Prepare<ListScaler, Parse<kTopology>>};
}

}  // namespace

TriggerType Redis() {
  return Lists<Topology::kSingle>(
      "redis", "A Redis list, set, sorted set or hash",
      "A missing key is an empty queue, because Redis deletes a collection when it empties. Every "
      "member of a sorted set counts, whatever its score.\n\n"
      "Triggers with the same server and login share two connections. A change is noticed at once "
      "through client tracking (Redis 6 and later), and by polling where that is refused. An ACL "
      "user needs `+llen` on the key, or `+type` and `+scard`, `+zcard` or `+hlen` as well. For "
      "tracking, add `+client|id +client|tracking +subscribe &__redis__:invalidate`.");
}

TriggerType RedisSentinel() {
  return Lists<Topology::kSentinel>(
      "redis-sentinel", "The same as `redis`, on the master that sentinels name",
      "Each read asks a sentinel for the master. While none answers, the last master is used.");
}

TriggerType RedisCluster() {
  return Lists<Topology::kCluster>("redis-cluster", "The same as `redis`, in a Redis Cluster",
                                   "Reads follow the key from node to node.");
}

}  // namespace weir::scalers
