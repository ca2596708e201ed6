#pragma once

#include <string>

#include "operator/model/pod_spec.h"

namespace weir::placement {

// The edit that turns one pod into the other, as YAML to merge into a ScaledJob. Lists are given
// whole, except that containers go by name; null removes a key.
std::string FixYaml(const model::PodSpec& before, const model::PodSpec& after);

}  // namespace weir::placement
