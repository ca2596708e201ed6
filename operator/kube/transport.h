#pragma once

// HTTP/1.1 to the API server. This is the whole of what Weir asks of cpprestsdk.

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "operator/kube/config.h"
#include "operator/kube/tls.h"

namespace weir::kube {

struct HttpRequest {
  std::string method;
  std::string path;
  std::string authorization;
  std::string content_type;  // empty for a request that only reads
  std::string body;
};

// Called on the transport's threads, one call at a time, and perhaps even after a cancellation.
class HttpReceiver {
 public:
  virtual ~HttpReceiver() = default;

  virtual void OnHead(int status, std::string_view retry_after) = 0;
  // Nothing more is read for as long as a copy of `hold` lives.
  virtual void OnData(std::string_view data, std::shared_ptr<void> hold) = 0;
  // Always the last call. `failure` is empty after a complete reply.
  virtual void OnEnd(std::string failure) = 0;
};

// Follows no redirect, never sends a write twice, and leaves deadlines to its caller.
class Transport {
 public:
  // Destroying it cancels the exchange.
  using Exchange = std::shared_ptr<void>;

  explicit Transport(Server server);
  // Gives cancelled exchanges a moment to wind down.
  ~Transport();

  // Connections are reused until `tls` is another object.
  [[nodiscard]] Exchange Start(HttpRequest request, std::shared_ptr<const Tls> tls,
                               std::shared_ptr<HttpReceiver> receiver);

  // When one connection has died, the idle ones probably have too.
  void DropIdleConnections();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::kube
