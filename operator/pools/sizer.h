#pragma once

#include <optional>

#include "operator/pools/plan.h"

namespace weir::pools {

// What a formula can read, of a whole pool or of one user.
struct Workload {
  double queued = 0;  // executions that wait or are pending
  double running = 0;
  double succeeded = 0;
  double failed = 0;
  double queue_length = 0;  // not a number while a trigger cannot be read
  double millicores = 0;    // that the queued and the running ask for

  Workload& operator+=(const Workload& other);
};

// Turns one Sizing into targets, and keeps the samples and the last run that a formula needs.
class Sizer {
 public:
  explicit Sizer(std::optional<api::FormulaRun> stored = {}) : last_run_(std::move(stored)) {}

  // Samples, and runs the formula if it is new or due. Gives the time to call again by.
  // `initial` stands until the formula has run without an error.
  std::optional<Time> Advance(const api::Sizing& sizing, const Workload& workload,
                              const api::WorkerPool& spec, const api::PoolStatus& pool,
                              const api::Targets& initial, Time now);

  api::Targets targets(const api::Sizing& sizing, const api::Targets& initial) const;
  // Whether the last run asked for requeue or terminate.
  bool evicts() const { return evicts_; }
  const std::optional<api::FormulaRun>& last_run() const { return last_run_; }

 private:
  formula::History history_;
  std::optional<api::FormulaRun> last_run_;
  std::string text_;  // of the formula that ran at `ran_at_`
  Time ran_at_;
  bool evicts_ = false;
};

// The size that each tier has, or has been asked to have.
api::Targets CurrentNodes(const Snapshot& snapshot);

}  // namespace weir::pools
