#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "operator/kube/config.h"

namespace weir::kube {

// Merges the files as kubectl does, the first to define a name winning, and resolves one context:
// the current one when `context` is empty. A key that would be ignored is an error.
Result<Config> ReadKubeconfig(const std::vector<std::filesystem::path>& files, std::string context);

}  // namespace weir::kube
