#pragma once

#include <string>
#include <string_view>

namespace weir::placement {

// What the scheduler's "0/3 nodes are available: ..." tells.
struct SchedulerMessage {
  std::string verdict;     // without its remarks on preemption
  std::string unmodelled;  // the parts about rules that Judge does not know
  bool may_clear = false;  // pods that finish could make room on some node

  bool operator==(const SchedulerMessage&) const = default;
};

// Words that it does not know, such as another scheduler's, count as unmodelled.
SchedulerMessage ReadSchedulerMessage(std::string_view message);

}  // namespace weir::placement
