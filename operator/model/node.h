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

// What scheduling looks at. A heartbeat changes none of it.
struct Node {
  std::string name;
  StringMap labels;
  std::vector<Taint> taints;  // those that keep pods off: PreferNoSchedule does not
  bool cordoned = false;
  Resources allocatable;

  bool operator==(const Node&) const = default;
};

Node ParseNode(JsonView node);

// As kubectl writes it: "dedicated=batch:NoSchedule".
std::string FormatTaint(const Taint& taint);

}  // namespace weir::model
