#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scalers/kafka/lag.h"
#include "scalers/net/tls.h"
#include "scalers/pool.h"

namespace weir::scalers::kafka {

struct Query {
  std::string topic;  // empty for every topic that the group has offsets in
  PartitionSet partitions;
};

// A librdkafka handle that never joins a group or creates a topic, and dials only what the address
// guard allows. For a BlockingPool.
class Client {
 public:
  struct Options {
    std::string brokers;  // "host:port,host:port"
    std::string group;
    std::string mechanism;  // SASL's name, or empty
    std::string username;
    std::string password;
    std::optional<Tls> tls;
  };

  explicit Client(Options options);
  ~Client();

  Result<std::vector<Partition>> Offsets(const Query& query, const Deadline& deadline);
  bool usable() const;

 private:
  class Handle;
  Options options_;
  std::unique_ptr<Handle> handle_;
};

}  // namespace weir::scalers::kafka
