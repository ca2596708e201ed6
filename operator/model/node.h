#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "base/text.h"
#include "operator/model/resources.h"

namespace weir::model {

struct Taint {
  std::string key;
  std::string value;
  std::string effect;

  bool operator==(const Taint&) const = default;
};

// Each has a pool's name as its value. The first goes with the pool's cordon and can be taken back.
// After the second the node is being removed.
inline constexpr std::string_view kDrainingAnnotation = "weir.dev/draining";
inline constexpr std::string_view kReleasedAnnotation = "weir.dev/released";
// Has the name of the reservation for which the node must stay.
inline constexpr std::string_view kReservedAnnotation = "weir.dev/reserved-by";

// What scheduling and pools look at. A heartbeat changes none of it.
struct Node {
  std::string name;
  StringMap labels;
  std::vector<Taint> taints;  // those that keep pods off: PreferNoSchedule does not
  bool cordoned = false;
  Resources allocatable;
  Resources capacity;
  Time created;
  std::string drained_by;
  std::string released_by;
  std::string reserved_by;

  bool operator==(const Node&) const = default;
};

Node ParseNode(JsonView node);

// As kubectl writes it: "dedicated=batch:NoSchedule".
std::string FormatTaint(const Taint& taint);

}  // namespace weir::model
