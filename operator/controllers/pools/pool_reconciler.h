#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "operator/controllers/pools/placeholders.h"
#include "operator/controllers/pools/pool_recorder.h"
#include "operator/controllers/pools/pool_seat.h"
#include "operator/controllers/pools/scale_driver.h"

namespace weir::controllers {

// Everything that the operator holds for one WorkerPool, and the order in which it is done:
// run formulas, decide, answer the users, resize, record.
class PoolReconciler {
 public:
  PoolReconciler(Context& context, std::shared_ptr<const api::WorkerPool> spec,
                 const api::PoolStatus& stored);
  PoolReconciler(const PoolReconciler&) = delete;
  PoolReconciler& operator=(const PoolReconciler&) = delete;
  ~PoolReconciler();

  // Never waits. `rivalry` says which of its scale targets is another pool's, if any is.
  void Reconcile(const std::vector<PoolSeat*>& seats, const std::string& rivalry, Time now);
  void SetSpec(std::shared_ptr<const api::WorkerPool> spec);

  const api::WorkerPool& spec() const { return *spec_; }
  const api::PoolStatus& status() const { return recorder_.status(); }

 private:
  struct Problem {
    std::string reason;
    std::string message;
  };

  std::optional<Problem> FindProblem(const std::string& rivalry, Time now);
  std::optional<pools::Snapshot> TakeSnapshot(const std::vector<PoolSeat*>& seats, Time now);
  void RunFormulas(const std::vector<PoolSeat*>& seats, pools::Snapshot& snapshot);
  void AddFormulaRuns(api::PoolStatus& status) const;

  Handle handle_;
  std::shared_ptr<const api::WorkerPool> spec_;
  pools::Memory memory_;
  pools::Sizer sizer_;
  std::map<std::string, pools::Sizer> shares_;  // by user
  PoolRecorder recorder_;
  Placeholders placeholders_;
  std::map<std::string, ScaleDriver> drivers_;  // by group
};

}  // namespace weir::controllers
