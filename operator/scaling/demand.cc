#include "operator/scaling/demand.h"

#include <algorithm>
#include <utility>

#include "operator/scaling/advice.h"
#include "operator/scaling/automatic.h"
#include "operator/scaling/named.h"

namespace weir::scaling {

Assessment Assess(const api::ScalingPolicy& policy, const Observation& observation, Memory memory) {
  Demand demand;
  if (policy.strategy == api::Strategy::kAuto) {
    demand = AssessAutomatically(policy, observation, memory);
  } else {
    demand = AssessByName(policy, observation);
    memory = {.learned = memory.learned};  // the rest would be stale on a return to `auto`
  }
  demand.active = std::ranges::any_of(
      observation.readings, [](const auto& reading) { return reading && reading->active; });
  WarnOfMismatches(policy, observation, demand.warnings);
  return {std::move(demand), std::move(memory)};
}

}  // namespace weir::scaling
