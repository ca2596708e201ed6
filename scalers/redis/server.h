#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "scalers/redis/connection.h"
#include "scalers/scaler.h"

namespace weir::scalers::redis {

// One server as all the triggers with the same login see it: a connection for commands, renewed
// when it breaks, and one on which the server names keys that were read and have changed since.
class Server {
 public:
  static std::shared_ptr<Server> Share(Runtime& runtime, const Endpoint& endpoint,
                                       const Login& login);
  Server(Runtime& runtime, Endpoint endpoint, Login login);

  Promise<Result<Reply>> Send(const Command& command);

  // The scaler is told to look when the key changes after a read. Unwatch before it goes.
  using Watchers = std::multimap<std::string, const Scaler*, std::less<>>;
  Watchers::iterator Watch(const std::string& key, const Scaler& scaler) {
    return watchers_.emplace(key, &scaler);
  }
  void Unwatch(Watchers::iterator watch) { watchers_.erase(watch); }

  // Old servers, proxies and narrow ACLs do.
  bool refuses_tracking() const { return tracking_ == Tracking::kRefused; }
  const Endpoint& endpoint() const { return endpoint_; }

 private:
  enum class Tracking { kOff, kStarting, kOn, kRefused };

  Task<> StartTracking();
  Task<bool> AskForTracking();
  void OnInvalidation(const Reply& message) const;
  void OnBreak();
  void HintAll() const;

  Runtime& runtime_;
  Endpoint endpoint_;
  Login login_;
  Watchers watchers_;
  Tracking tracking_ = Tracking::kOff;
  std::optional<Connection> commands_;
  std::optional<Connection> listener_;
  TaskScope scope_;
};

}  // namespace weir::scalers::redis
