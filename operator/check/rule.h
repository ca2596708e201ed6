#pragma once

#include <string_view>

#include "base/json.h"

namespace weir::check {

// Evaluates one of a CRD's x-kubernetes-validations. It knows the part of CEL that such rules are
// made of, and fails on the rest, which is then left to the API server.
Result<bool> EvaluateRule(std::string_view rule, const Json& self);

// Whether the rule is within that part.
bool UnderstandsRule(std::string_view rule);

}  // namespace weir::check
