#pragma once

// What it would take for a pod to go to a node that can never take it as things are.

#include <string>
#include <string_view>

#include "operator/model/pod_spec.h"
#include "operator/placement/cluster.h"
#include "operator/placement/fit.h"

namespace weir::placement {

// For a taint that reports the node's state and is not to be tolerated: "not ready". Else empty.
std::string_view StateBehind(const model::Taint& taint);

// How far the node is from taking the pod, for choosing which node to speak of. 0 if it fits.
double Distance(const Verdict& verdict);

struct Remedy {
  std::string advice;  // "tolerate the taint dedicated=batch:NoSchedule"; empty if there is none
  std::string fix;     // only where editing the ScaledJob removes every lasting obstacle
};

Remedy FindRemedy(const model::PodSpec& pod, const NodeState& state, const Verdict& verdict);

}  // namespace weir::placement
