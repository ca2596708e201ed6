#pragma once

#include <memory>
#include <string>

#include "scalers/redis/deployment.h"
#include "scalers/redis/server.h"

namespace weir::scalers::redis {

// Sends commands about one key to whichever server holds it, and has a scaler look when it changes.
class KeyClient {
 public:
  KeyClient(Runtime& runtime, Deployment deployment, std::string key, const Scaler& scaler);
  KeyClient(const KeyClient&) = delete;
  KeyClient& operator=(const KeyClient&) = delete;
  ~KeyClient() { Use(nullptr); }

  // Call at the start of each read.
  Task<Result<>> Locate();

  // An error reply is a Reply like any other.
  Task<Result<Reply>> Call(Command command);
  // For a command whose reply is a number.
  Task<Result<int64_t>> Count(Command command);
  // For a reply that is not what the command should give.
  tl::unexpected<Error> Refusal(const Reply& reply, std::string_view command) const;

  // Keeps `connection` open to the key's server, for commands that would hold up the shared one.
  // Says whether it had to make a new one.
  bool Dedicate(std::optional<Connection>& connection) const;

  const std::string& key() const { return key_; }
  bool refuses_tracking() const { return server_->refuses_tracking(); }

 private:
  Task<Result<Endpoint>> AskSentinel(const Endpoint& sentinel);
  const Endpoint& NextEndpoint();
  void Use(const Endpoint* endpoint);

  Runtime& runtime_;
  Deployment deployment_;
  std::string key_;
  const Scaler& scaler_;
  size_t next_endpoint_ = 0;
  bool answered_ = false;  // whether the last command was
  std::shared_ptr<Server> sentinel_;
  std::shared_ptr<Server> server_;
  Server::Watchers::iterator watch_;
};

}  // namespace weir::scalers::redis
