#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "scalers/net/endpoint.h"
#include "scalers/net/tls.h"
#include "scalers/runtime.h"

namespace weir::scalers {

// A TCP connection, with or without TLS, to an address that the guard allows. One read and one
// write may be under way at a time. Errors do not name the endpoint.
class Stream {
 public:
  explicit Stream(Runtime& runtime);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { Close(); }

  Task<Result<>> Connect(Endpoint endpoint, std::optional<Tls> tls);
  // At least one byte, valid until the next read.
  Task<Result<std::string_view>> Read();
  Task<Result<>> Write(std::string bytes);
  void Close();

 private:
  Task<Result<>> Handshake(std::string host, Tls tls);

  struct State;
  Runtime& runtime_;
  std::shared_ptr<State> state_;  // shared with Asio's pending operations
};

// Waits for a socket that a library owns.
enum class Ready { kToRead, kToWrite };
Task<> WaitUntil(Loop& loop, int socket, Ready ready);

// Has the kernel probe an idle connection, so that NAT keeps it and a dead peer is noticed.
void KeepAlive(int socket);

}  // namespace weir::scalers
