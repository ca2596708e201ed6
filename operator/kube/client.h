#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/json.h"
#include "base/loop.h"
#include "base/task.h"

namespace weir::kube {

enum class Method { kGet, kPost, kPut, kMergePatch, kJsonPatch, kDelete };

struct Request {
  Method method = Method::kGet;
  std::string path;  // with its query
  std::string body;  // JSON
};

struct ApiError {
  int code = 0;         // the HTTP status; 0 when there was no reply
  std::string reason;   // the Status's reason, such as "AlreadyExists"
  std::string message;  // the Status's message, or what went wrong with the connection

  // The server judged the request and said no. After any other error a write may have happened.
  bool refused() const { return code >= 400 && code < 500 && code != 408; }
};

// A successful reply's body.
struct Reply {
  std::shared_ptr<const Json> json;

  JsonView operator[](std::string_view key) const { return JsonView(*json)[key]; }
};

using ApiResult = tl::expected<Reply, ApiError>;

// Where to look for a cluster: the file, else $KUBECONFIG, else the pod's service account, else
// ~/.kube/config.
struct ConfigSource {
  std::string kubeconfig;
  std::string context;
};

struct ClientOptions {
  // Called on the Loop after each attempt, watches included. The code is 0 without a reply.
  std::function<void(Method method, int code)> on_reply;
};

// Talks to one API server. Use it on its Loop; I/O and JSON parsing happen on other threads.
class Client {
 public:
  static Result<std::unique_ptr<Client>> Connect(Loop& loop, const ConfigSource& source,
                                                 ClientOptions options = {});
  ~Client();

  // Waits its turn among a bounded number of requests, and has a deadline. Retries what is safe
  // to retry: a refreshed credential, Retry-After, a broken GET.
  Task<ApiResult> Send(Request request);

  // Asked just before each attempt at a write; one that it refuses is not sent, and fails.
  void FenceWrites(std::function<bool()> may_write);

  Loop& loop();
  // The context's namespace, or the pod's own.
  const std::string& default_namespace() const;

 private:
  class Impl;
  explicit Client(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::kube
