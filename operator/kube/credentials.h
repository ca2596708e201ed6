#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/async.h"
#include "operator/kube/config.h"
#include "operator/kube/tls.h"

namespace weir::kube {

// What one request needs in order to trust the server and be known to it.
struct Credential {
  std::string authorization;  // the header's value, or empty
  std::shared_ptr<const Tls> tls;

  bool operator==(const Credential&) const = default;
};

// Keeps a Credential current. Files are read and plugins run on another thread, once for all who
// are waiting.
class Credentials {
 public:
  Credentials(Loop& loop, Config config) : loop_(loop), config_(std::move(config)) {}

  // Reads the files now, so that a mistake in them is found at start-up. Runs no plugin.
  Result<> Check();

  Task<Result<Credential>> Get();

  // After a 401. The next Get fetches afresh, unless that has happened since.
  void Expire(const Credential& rejected);

 private:
  struct Fetched {
    Credential credential;
    Duration lifetime;
  };

  static Result<Fetched> Fetch(const Config& config, std::shared_ptr<const Tls> tls,
                               const std::stop_token& stop);
  void Keep(Fetched fetched);
  Task<> Refresh();

  Loop& loop_;
  Config config_;
  std::optional<Credential> current_;
  std::chrono::steady_clock::time_point expiry_;
  std::vector<Promise<Result<Credential>>> waiting_;
  TaskScope refreshing_;
};

}  // namespace weir::kube
