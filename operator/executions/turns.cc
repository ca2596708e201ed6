#include "operator/executions/turns.h"

#include <algorithm>

namespace weir::executions {

Turns::Turns(const api::ScaledJob& spec, const Ledger& ledger) : spec_(spec) {
  for (const auto& [sequence, execution] : ledger.open()) {
    if (!execution.exists() || execution.phase() == scaling::Phase::kEnded) continue;
    slots_.insert(execution.berth.slot);
    ++uses_[execution.berth.assignment];
  }
}

Berth Turns::Next(const std::string& group) {
  while (slots_.contains(next_slot_)) ++next_slot_;
  Berth berth{.pool = spec_.pool, .group = group, .slot = next_slot_++};
  const auto least = std::ranges::min_element(
      spec_.assignments, {}, [&](const api::Assignment& set) { return uses_[set.id]; });
  if (least != spec_.assignments.end()) {
    berth.assignment = least->id;
    ++uses_[least->id];
  }
  return berth;
}

}  // namespace weir::executions
