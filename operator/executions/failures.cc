#include "operator/executions/failures.h"

namespace weir::executions {

api::Failures CountFailure(api::Failures failures, const News::End& end, const api::ScaledJob& spec,
                           int64_t highest_sequence, Time now) {
  if (end.outcome == Outcome::kSucceeded) return {};
  if (end.outcome == Outcome::kInterrupted || end.revision != spec.revision) return failures;
  const bool backing_off = failures.count >= spec.scaling.backoff_after;
  // Only trials lengthen the delay. A hundred Jobs that fail together are one piece of bad news.
  if (!backing_off || end.sequence > failures.trials_after) ++failures.count;
  if (!backing_off) failures.trials_after = highest_sequence;
  failures.last_time = std::chrono::ceil<std::chrono::seconds>(now);
  failures.last_execution = end.execution;
  failures.last_message = Truncate(end.failure, 300);
  return failures;
}

}  // namespace weir::executions
