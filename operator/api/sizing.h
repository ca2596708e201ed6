#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "operator/formula/formula.h"

namespace weir::api {

enum class Tier { kDedicated, kLowPriority };

// Numbers of nodes.
struct Targets {
  int dedicated = 0;
  int low_priority = 0;

  int of(Tier tier) const { return tier == Tier::kDedicated ? dedicated : low_priority; }
  bool operator==(const Targets&) const = default;
};

// A size that does not follow demand: a WorkerPool's own, or a ScaledJob's placement.autoPool.
struct Sizing {
  Targets fixed;  // without a formula
  std::optional<formula::Formula> formula;
  std::string formula_text;
  Duration interval = 30s;
};

// Empty when `owner`, which is at `path`, has neither a target nor a formula.
std::optional<Sizing> ParseSizing(JsonView owner, std::string_view path,
                                  std::vector<std::string>& errors);

}  // namespace weir::api
