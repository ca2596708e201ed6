#pragma once

#include <string>

#include "operator/model/pod_spec.h"
#include "operator/placement/survey.h"

namespace weir::placement {

// "5 nodes (a, b, c, ...)".
std::string DescribeMembers(const NodeGroup& group);

// How these nodes treat the pod: "the pod does not tolerate the taint gpu=true:NoSchedule".
std::string DescribeTreatment(const model::PodSpec& pod, const NodeGroup& group);

}  // namespace weir::placement
