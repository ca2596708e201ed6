#pragma once

// KEDA's strategies: default, custom, accurate and eager. They differ from KEDA's in two ways: the
// maximum includes the minimum and is never passed, and `max` and `min` compare Jobs, not values.

#include "operator/scaling/demand.h"

namespace weir::scaling {

Demand AssessByName(const api::ScalingPolicy& policy, const Observation& observation);

}  // namespace weir::scaling
