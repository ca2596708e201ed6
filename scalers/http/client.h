#pragma once

#include <memory>

#include "base/loop.h"
#include "base/result.h"
#include "base/task.h"
#include "scalers/http/message.h"

namespace weir::scalers::http {

class Multi;

// Sends requests from one Loop without blocking it, and keeps connections open for reuse.
// It follows the proxy variables and SSL_CERT_FILE.
class Client {
 public:
  explicit Client(Loop& loop);

  // Any status but a redirect is a Response. An error names the host and never the path, the
  // query, a header or the reply. There is no deadline: destroy the Task to give up.
  Task<Result<Response>> Send(Request request) const;

 private:
  std::shared_ptr<Multi> multi_;
};

}  // namespace weir::scalers::http
