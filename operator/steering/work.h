#pragma once

// The pods and Jobs that Weir steers or admits, as far as that concerns them.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "operator/api/wishes.h"
#include "operator/model/pod_spec.h"

namespace weir::steering {

// What a pod, or a Job's template, asks for.
struct Ask {
  model::PodSpec pod;
  api::Wishes wishes;
  std::string pool;
  StringMap labels;
  std::optional<Duration> deadline;
  // While a patch is still to be made: the lists that it must repeat, as one JSON object.
  std::string lists;
};

struct Pod {
  std::string uid;
  std::string resource_version;
  std::string job;
  std::string job_uid;
  Time created;
  bool expects_job = false;  // its Job is one that Weir watches
  bool gated = false;
  bool terminating = false;
  std::string chosen;  // the node that it is pinned to
  std::string bound;
  bool unschedulable = false;
  // Set only where no Job was admitted on its behalf. It has a group once the pool has let it in.
  std::string pool;
  std::string group;
  std::string told;                // why it waits, as it is written on it
  std::shared_ptr<const Ask> ask;  // null once it is bound

  bool operator==(const Pod&) const = default;
};

// Empty unless the pod has Weir's gate or has had it, and has not ended.
std::optional<Pod> ParsePod(JsonView pod);

struct Job {
  std::string uid;
  std::string resource_version;
  Time created;
  int pods = 1;  // at once
  bool awaits_admission = false;
  bool suspended = false;
  bool placing_again = false;
  bool drained = false;  // the Job controller has taken its pods away
  std::vector<std::string> refused;
  std::string group;
  std::string told;
  std::shared_ptr<const Ask> ask;
};

// Empty once the Job has finished, and for an execution that needs neither steering nor admission.
std::optional<Job> ParseJob(JsonView job);

}  // namespace weir::steering
