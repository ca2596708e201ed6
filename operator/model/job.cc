#include "operator/model/job.h"

#include <algorithm>

namespace weir::model {

Job ParseJob(JsonView object) {
  const JsonView metadata = object["metadata"];
  const JsonView spec = object["spec"];
  const JsonView status = object["status"];
  Job job{
      .name = metadata["name"].String(),
      .uid = metadata["uid"].String(),
      .resource_version = metadata["resourceVersion"].String(),
      .created = metadata["creationTimestamp"].Timestamp().value_or(Time()),
      .terminating = static_cast<bool>(metadata["deletionTimestamp"]),
      .started = static_cast<bool>(status["startTime"]),
      .has_run = status["ready"].Integer() > 0 || status["succeeded"].Integer() > 0,
      .retries_in_place = spec["template"]["spec"]["restartPolicy"].String() == "OnFailure",
      .suspended = spec["suspend"].Bool().value_or(false),
      .placing_again = static_cast<bool>(metadata["annotations"][kPlacingAgainAnnotation]),
  };
  if (auto seconds = spec["activeDeadlineSeconds"].Integer(); seconds && *seconds < INT32_MAX) {
    job.deadline = std::chrono::seconds(*seconds);
  }
  for (JsonView owner : metadata["ownerReferences"].Items()) {
    if (owner["controller"].Bool() == true) job.owner_uid = owner["uid"].String();
  }
  if (job.suspended) {
    for (JsonView entry : metadata["managedFields"].Items()) {
      if (entry["fieldsV1"]["f:spec"]["f:suspend"]) job.suspended_by = entry["manager"].String();
    }
    job.queued_by_kueue =
        metadata["labels"]["kueue.x-k8s.io/queue-name"] || job.suspended_by.starts_with("kueue");
  }
  for (JsonView condition : status["conditions"].Items()) {
    const std::string type = condition["type"].String();
    if (condition["status"].String() != "True" || (type != "Complete" && type != "Failed"))
      continue;
    job.outcome = type == "Complete" ? Job::Outcome::kSucceeded : Job::Outcome::kFailed;
    job.finished = condition["lastTransitionTime"].Timestamp().value_or(job.created);
    if (job.outcome == Job::Outcome::kFailed) {
      job.failure_reason = condition["reason"].String();
      job.failure_message = condition["message"].String();
    }
  }
  return job;
}

int PodsAtOnce(JsonView spec) {
  constexpr int64_t kMost = 100'000;
  const int64_t pods = std::min(spec["parallelism"].Integer().value_or(1),
                                spec["completions"].Integer().value_or(kMost));
  return static_cast<int>(std::clamp<int64_t>(pods, 1, kMost));
}

}  // namespace weir::model
