#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/time.h"

namespace weir::model {

// Something that another component tells only through an Event.
struct ClusterEvent {
  enum class Kind {
    kProvisioning,         // a node autoscaler is adding a node for the pod
    kProvisioningRefused,  // it will not, or could not
    kPodCreateRefused,     // quota or admission refused a Job's pod; the subject is the Job
    kVolumeFailure,        // the pod's volumes or its sandbox cannot be set up
    kPreempted,            // names the preemptor
  };

  Kind kind{};
  std::string subject_uid;
  Time at;              // when it was last seen
  std::string message;  // begins with who said it

  bool operator==(const ClusterEvent&) const = default;
};

// Takes a core/v1 Event. Empty for any that is of no interest.
std::optional<ClusterEvent> ParseClusterEvent(JsonView event);

// Field selectors, one for each watch, that together deliver those events, each of them once.
std::vector<std::string> ClusterEventSelectors();

}  // namespace weir::model
