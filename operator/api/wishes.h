#pragma once

#include <string>
#include <vector>

#include "base/text.h"

namespace weir::api {

// What work asks of its node, beyond what its pod says: a ScaledJob's `placement`, or the
// annotations of a Job or a pod.
struct Wishes {
  std::string reservation;
  std::vector<std::string> order;
  std::vector<std::string> node_labels;  // whose values the pod is to be told

  // The scheduler cannot be left to choose, so the work waits until Weir has a node for it.
  bool needs_node() const { return !reservation.empty() || !node_labels.empty(); }
  bool empty() const { return !needs_node() && order.empty(); }
  bool operator==(const Wishes&) const = default;
};

}  // namespace weir::api
