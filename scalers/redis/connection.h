#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "scalers/net/stream.h"
#include "scalers/redis/protocol.h"

namespace weir::scalers::redis {

// How to log in to a server, wherever it is.
struct Login {
  std::string username;
  std::string password;
  int64_t database = 0;
  std::optional<Tls> tls;
  Duration deadline{};  // the trigger's
};

// One pipelined connection, which starts to connect at once. Once broken it stays so.
class Connection {
 public:
  // These must not destroy the Connection.
  struct Events {
    std::function<void(const Reply&)> on_push;  // a reply that nobody asked for
    std::function<void()> on_break;
  };

  Connection(Runtime& runtime, Endpoint endpoint, const Login& login, Events events = {});

  // Commands go out in the order of these calls. An error reply is a Reply like any other.
  Promise<Result<Reply>> Send(const Command& command);
  // For a command that the server may hold for as long as it likes.
  Promise<Result<Reply>> SendBlocking(const Command& command);

  bool broken() const { return failure_.has_value(); }
  const Endpoint& endpoint() const { return endpoint_; }

 private:
  struct Pending {
    std::optional<Promise<Result<Reply>>> reply;
    std::string_view login_step;  // instead of `reply`: an error ends the connection
    bool blocking = false;
  };

  void Enqueue(const Command& command, Pending pending);
  Task<> Run(std::optional<Tls> tls);
  Task<> Flush();
  void Deliver(Reply reply);
  void WatchForSilence();
  void Break(const Error& error);

  Loop& loop_;
  Endpoint endpoint_;
  Duration patience_;
  Events events_;
  Stream stream_;
  bool connected_ = false;
  std::optional<Error> failure_;
  std::string outbox_;
  std::deque<Pending> pending_;
  Timer silence_;
  TaskScope writer_;
  TaskScope reader_;
};

}  // namespace weir::scalers::redis
