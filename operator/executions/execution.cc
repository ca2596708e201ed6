#include "operator/executions/execution.h"

#include <algorithm>

#include "operator/api/names.h"

namespace weir::executions {
namespace {

using model::Reason;

// Suspending clears startTime from Kubernetes 1.36 on. Someone else's hand on spec.suspend
// then shows that the Job was not created that way.
bool IsStopped(const model::Job& job) {
  return job.suspended && !job.queued_by_kueue && !job.placing_again &&
         (job.started || (!job.suspended_by.empty() && job.suspended_by != api::kFieldManager));
}

Ending MissedDeadline(const Execution& execution) {
  const std::string deadline =
      execution.job->deadline ? " of " + FormatDuration(*execution.job->deadline) : "";
  if (execution.has_run) {
    const std::string failure = "ran past its deadline" + deadline;
    return {Outcome::kFailed, failure,
            model::Cause{Reason::kDeadlineExceeded,
                         fmt::format("The Job {}. Raise jobTargetRef.activeDeadlineSeconds if the "
                                     "work needs longer.",
                                     failure)}};
  }
  return {Outcome::kInterrupted, "",
          model::Cause{Reason::kDeadlineExceeded,
                       fmt::format("The Job's deadline{} passed before a pod was seen running. It "
                                   "counts time spent waiting for a node or an image; the pod "
                                   "template's own activeDeadlineSeconds does not.",
                                   deadline)}};
}

Ending JudgeFailure(const Execution& execution) {
  const model::Job& job = *execution.job;
  if (job.failure_reason == "DeadlineExceeded") return MissedDeadline(execution);
  if (!execution.mishap) {
    // An evicted pod is deleted and a failed one stays, unless it was retried in place.
    const bool pod_vanished = execution.pods.empty() && !job.retries_in_place;
    return {pod_vanished ? Outcome::kInterrupted : Outcome::kFailed, job.failure_message};
  }
  const Mishap& mishap = *execution.mishap;
  if (mishap.interruption) {
    const Reason reason = mishap.interruption->reason;
    const bool own_fault = reason == Reason::kOomKilled || reason == Reason::kDeadlineExceeded;
    return {own_fault ? Outcome::kFailed : Outcome::kInterrupted, mishap.interruption->message};
  }
  if (mishap.deleted) {
    return {Outcome::kInterrupted, "",
            model::Cause{Reason::kEvicted,
                         "Someone deleted the Job's pod, which used up its last retry. The API "
                         "server's audit log says who."}};
  }
  return {Outcome::kFailed, mishap.failure};
}

}  // namespace

scaling::Phase Execution::phase() const {
  if (deleted || finished()) return scaling::Phase::kEnded;
  if (job && IsStopped(*job)) return scaling::Phase::kStopped;
  return running_since ? scaling::Phase::kRunning : scaling::Phase::kPending;
}

bool Execution::NeverStarted() const {
  return !has_run && !running_since &&
         std::ranges::none_of(pods, [](const auto& entry) { return entry.second.at_work; });
}

Ending JudgeEnding(const Execution& execution) {
  if (execution.finished()) {
    return execution.job->outcome == model::Job::Outcome::kSucceeded ? Ending{Outcome::kSucceeded}
                                                                     : JudgeFailure(execution);
  }
  if (execution.replaced) return {Outcome::kInterrupted, "", execution.replaced};
  if (execution.stop_reported) return {Outcome::kInterrupted};
  return {Outcome::kInterrupted, "",
          model::Cause{Reason::kStopped,
                       "Someone deleted the Job before it finished. The API server's audit log "
                       "says who."}};
}

model::Cause StoppedCause(const model::Job& job) {
  const bool known = !job.suspended_by.empty() && job.suspended_by != api::kFieldManager;
  return {Reason::kStopped,
          fmt::format("The Job was suspended by {} after it had started. It holds no slot and Weir "
                      "leaves it alone: delete it, or set its spec.suspend to false.",
                      known ? job.suspended_by : "someone else")};
}

}  // namespace weir::executions
