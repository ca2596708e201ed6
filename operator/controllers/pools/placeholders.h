#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "operator/api/pool_status.h"
#include "operator/api/worker_pool.h"
#include "operator/controllers/context.h"

namespace weir::controllers {

// Makes a node autoscaler keep nodes in groups that have no scaleTargetRef, with one Deployment for
// each. Its pods refuse to share a node and ask for nothing, so work never has to push them out.
class Placeholders {
 public:
  explicit Placeholders(const Handle& handle) : handle_(handle) {}

  // As many as the status says for each group.
  void Keep(const std::shared_ptr<const api::WorkerPool>& spec, const api::PoolStatus& status,
            Time now);
  const std::string& trouble() const { return trouble_; }

 private:
  using Counts = std::map<std::string, int64_t>;

  Task<> Run(std::shared_ptr<const api::WorkerPool> spec, Counts counts);
  Task<Result<>> Apply(const api::WorkerPool& spec, const Counts& counts);

  const Handle& handle_;
  std::optional<Counts> last_counts_;
  int64_t last_generation_ = 0;
  Time last_attempt_;
  int failures_ = 0;
  std::string trouble_;
  TaskScope task_;
};

}  // namespace weir::controllers
