#pragma once

// Which nodes each reservation holds, and what must therefore be written on them.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "operator/placement/cluster.h"
#include "operator/steering/calendar.h"

namespace weir::steering {

using placement::NaturallyBefore;

// From this long before a window, its nodes are asked of pools and kept from being removed.
inline constexpr Duration kLeadTime = 30min;

struct Holding {
  std::shared_ptr<const api::Reservation> spec;
  std::optional<Window> window;  // the present one, or the next
  std::vector<std::string> nodes;
  std::string problem;  // the Ready condition's reason, when that is False
  std::string message;
  bool refused = false;  // the problem is such that nobody may use it

  bool ActiveAt(Time now) const { return !refused && window && window->start <= now; }
  bool NearAt(Time now) const { return window && window->start - kLeadTime <= now; }
};

using Holdings = std::map<std::string, Holding, std::less<>>;

// A reservation keeps the nodes that it `held`, while they are sound. Of two that ask for one node
// at one time, the older has it.
Holdings Allot(std::vector<std::shared_ptr<const api::Reservation>> reservations,
               const placement::Cluster& cluster, Time now);

struct NodeMark {
  std::string reservation;  // empty for a node that is free
  bool tainted = false;

  bool operator==(const NodeMark&) const = default;
};

std::map<std::string, NodeMark> WantedMarks(const Holdings& holdings, Time now);
// The nodes that do not bear the mark that they should, with that mark.
std::map<std::string, NodeMark> MarksToChange(const Holdings& holdings,
                                              const placement::Cluster& cluster, Time now);
bool Bears(const model::Node& node, const NodeMark& mark);
// The reservation that has left any mark on the node, or empty.
std::string MarkedBy(const model::Node& node);

}  // namespace weir::steering
