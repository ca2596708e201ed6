#pragma once

// Turns the API server's refusals into causes.

#include <optional>
#include <string>
#include <string_view>

#include "operator/model/reason.h"

namespace weir::executions {

// What is wrong with jobTargetRef, with paths as they are in the ScaledJob. Empty when the reply
// is about something else, such as quota or an admission policy.
std::optional<std::string> TemplateProblem(int code, std::string_view message);

// QuotaExceeded or CreateRejected. `what` is "Job" or "pod".
model::Cause RefusalCause(std::string_view what, std::string_view message);

}  // namespace weir::executions
