#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/async.h"
#include "operator/kube/client.h"
#include "operator/kube/resource.h"

namespace weir::controllers {

// Fetches Secrets and the like by name; they are never listed or watched. A thousand triggers
// that ask for the same one together cause one request.
class SourceReader {
 public:
  explicit SourceReader(kube::Client& client) : client_(client) {}

  Task<kube::ApiResult> Get(const kube::Resource& resource, kube::Key key);

 private:
  struct Fetch {
    std::optional<kube::ApiResult> result;
    std::vector<Promise<kube::ApiResult>> waiters;
  };

  Task<> Run(std::string path);

  kube::Client& client_;
  std::map<std::string, Fetch> fetches_;  // by path
  TaskScope tasks_;
};

}  // namespace weir::controllers
