#pragma once

#include <vector>

#include "operator/check/finding.h"
#include "operator/cli/check.h"

namespace weir::cli {

// `weir check --cluster`: adds to the findings of each object that has no error yet. It changes
// nothing in the cluster, and fails only when the cluster cannot be asked.
Result<> CheckLive(const CheckOptions& options, const std::vector<JsonView>& objects,
                   std::vector<check::Findings>& findings);

}  // namespace weir::cli
