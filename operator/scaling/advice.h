#pragma once

// Words for people that the strategies share.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "operator/scaling/demand.h"

namespace weir::scaling {

// Each strategy does its sum twice. If ignoring the thresholds gives more, they hold work back.
enum class Thresholds { kApply, kIgnore };

inline bool TakesPart(const Reading& reading, Thresholds thresholds) {
  return reading.active || (thresholds == Thresholds::kIgnore && reading.value > 0 &&
                            reading.counts != Counts::kLevel);
}

// As they are spelled in a spec.
std::string_view Name(api::Strategy strategy);
std::string_view Name(api::Combine combine);

std::string_view TriggerName(const api::ScalingPolicy& policy, size_t index);

// The line of arithmetic for a trigger that failed or is not active.
std::string DescribeLeftOut(std::string_view name, const std::optional<Reading>& reading);

// Names the triggers that count something and yet are not active.
model::Cause BelowActivation(const api::ScalingPolicy& policy, const Observation& observation);

// For a total that `auto` takes to include the items of long-running Jobs.
std::string AcknowledgeWarning();

// Adds a warning for each trigger that the policy does not suit.
void WarnOfMismatches(const api::ScalingPolicy& policy, const Observation& observation,
                      std::vector<std::string>& warnings);

}  // namespace weir::scaling
