#pragma once

// The `auto` strategy: one Job for each share of the work that no Job has or is about to take.

#include "operator/scaling/demand.h"

namespace weir::scaling {

Demand AssessAutomatically(const api::ScalingPolicy& policy, const Observation& observation,
                           Memory& memory);

}  // namespace weir::scaling
