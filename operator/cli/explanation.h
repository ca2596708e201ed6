#pragma once

// What `weir explain` has found, and its two forms.

#include <optional>
#include <string>

#include "operator/api/status.h"
#include "operator/cli/page.h"

namespace weir::cli {

struct OperatorState {
  std::optional<bool> running;  // empty when it cannot be told
  std::string detail;           // its identity, or how it is known that there is none

  bool operator==(const OperatorState&) const = default;
};

struct Explanation {
  std::string ns;
  std::string name;
  int64_t generation = 0;
  api::Status status;
  OperatorState operator_state;

  bool operator==(const Explanation&) const = default;
};

std::string Render(const Explanation& explanation, const Style& style, Time now);
Json ToJson(const OperatorState& state);
Json ToJson(const Explanation& explanation);

}  // namespace weir::cli
