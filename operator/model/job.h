#pragma once

#include <optional>
#include <string>

#include "base/json.h"

namespace weir::model {

// On a Job that Weir has suspended for a moment, to give its pods another node.
inline constexpr std::string_view kPlacingAgainAnnotation = "weir.dev/placing-again";

struct Job {
  enum class Outcome { kUnfinished, kSucceeded, kFailed };

  std::string name;
  std::string uid;
  std::string resource_version;
  std::string owner_uid;  // of its controller
  Time created;
  bool terminating = false;

  bool started = false;  // the Job controller has taken it up, whether or not a pod has run
  bool has_run = false;  // its status counts a pod that is ready or has succeeded
  bool retries_in_place = false;  // restartPolicy: OnFailure
  std::optional<Duration> deadline;

  bool suspended = false;
  std::string suspended_by;  // the field manager that last set spec.suspend
  bool queued_by_kueue = false;
  bool placing_again = false;

  Outcome outcome = Outcome::kUnfinished;
  Time finished;
  std::string failure_reason;
  std::string failure_message;

  bool operator==(const Job&) const = default;
};

Job ParseJob(JsonView object);

// Of a JobSpec. From 1 to 100,000, which is Kubernetes' own limit for an Indexed Job.
int PodsAtOnce(JsonView spec);

}  // namespace weir::model
