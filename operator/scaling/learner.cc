#include "operator/scaling/learner.h"

#include "operator/scaling/jobs.h"

namespace weir::scaling {
namespace {

// Once or twice, an arrival may have replaced the very item that was taken.
constexpr int kFruitlessJobsToUnlearn = 3;

// Whether more of these Jobs were settled at the time of the reading than it can account for.
bool TooManySettled(std::span<const Execution> executions, Duration claim_timeout,
                    const Learner::Evidence& reading) {
  return TakeCensus(executions, reading.at, claim_timeout).settled >
         reading.holders + reading.floor;
}

}  // namespace

bool Learner::Update(bool on_receipt, std::span<const Execution> executions, Duration claim_timeout,
                     const Evidence& evidence) {
  const bool refuted = on_receipt ? CountOutlastsWork(executions, claim_timeout, evidence)
                                  : WorkOutlastsCount(executions, claim_timeout, evidence);
  if (!refuted) return on_receipt;
  *this = {};
  return !on_receipt;
}

// Jobs without an item may only be about to exit, and one low reading may be a glitch. So the
// same Jobs must still be running claimTimeout later, and the count must be too low again.
bool Learner::WorkOutlastsCount(std::span<const Execution> executions, Duration claim_timeout,
                                const Evidence& evidence) {
  if (shortfall_ && !TooManySettled(executions, claim_timeout, *shortfall_)) shortfall_.reset();
  if (!TooManySettled(executions, claim_timeout, evidence)) return false;
  if (!shortfall_) shortfall_ = evidence;
  return shortfall_->at + claim_timeout <= evidence.at;
}

// Jobs started for these items succeed without moving the count: older Jobs have them locked.
bool Learner::CountOutlastsWork(std::span<const Execution> executions, Duration claim_timeout,
                                const Evidence& evidence) {
  const bool could_be_locked =
      evidence.total > 0 && TakeCensus(executions, evidence.at, claim_timeout).settled > 0;
  if (!could_be_locked) {
    standstill_.reset();
    return false;
  }
  if (!standstill_ || standstill_->total != evidence.total) {
    standstill_ = {.total = evidence.total, .newest_id = executions.back().id};
  }
  for (const Execution& job : executions) {
    if (job.id > standstill_->newest_id && job.phase == Phase::kEnded && !job.failed) {
      ++standstill_->fruitless;
    }
  }
  return standstill_->fruitless >= kFruitlessJobsToUnlearn;
}

}  // namespace weir::scaling
