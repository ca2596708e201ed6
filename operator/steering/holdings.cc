#include "operator/steering/holdings.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "operator/api/names.h"
#include "operator/placement/remedy.h"

namespace weir::steering {
namespace {

using api::Reservation;
using placement::NodeState;

bool IsSound(const model::Node& node) {
  return !node.cordoned && std::ranges::all_of(node.taints, [](const model::Taint& taint) {
    return placement::StateBehind(taint).empty();
  });
}

std::string_view TaintedFor(const model::Node& node) {
  const auto taint = std::ranges::find(node.taints, api::kReservationKey, &model::Taint::key);
  return taint == node.taints.end() ? std::string_view() : taint->value;
}

struct Offer {
  std::pair<bool, int> rank;  // nodes that are held already, then those with the least work
  const NodeState* state;
};

bool Precedes(const Offer& a, const Offer& b) {
  return a.rank != b.rank ? a.rank < b.rank
                          : NaturallyBefore(a.state->node.name, b.state->node.name);
}

class Allotter {
 public:
  Allotter(const placement::Cluster& cluster, Time now) : cluster_(cluster), now_(now) {}

  // `others` are the nodes of each reservation that this one must keep clear of.
  void Serve(Holding& holding, const Holdings& others) {
    rivals_.clear();
    for (const auto& [name, other] : others) {
      if (name == holding.spec->name || other.nodes.empty()) continue;
      if (!Coincide(*holding.spec, *other.spec, now_)) continue;
      for (const std::string& node : other.nodes) rivals_[node] = name;
    }
    holding.spec->node_count > 0 ? Count(holding) : Name(holding);
    std::ranges::sort(holding.nodes, NaturallyBefore);
  }

 private:
  void Refuse(Holding& holding, const std::string& node) {
    holding.nodes.clear();
    holding.refused = true;
    holding.problem = "Overlap";
    holding.message =
        fmt::format("reservation {} holds node {} at the same time", rivals_[node], node);
  }

  void Name(Holding& holding) {
    holding.nodes = holding.spec->nodes;
    for (const std::string& name : holding.spec->nodes) {
      if (rivals_.contains(name)) return Refuse(holding, name);
      const NodeState* state = cluster_.Find(name);
      if (state != nullptr && IsSound(state->node)) continue;
      holding.problem = "TooFewNodes";
      holding.message = fmt::format("node {} is missing, cordoned or not ready", name);
    }
  }

  void Count(Holding& holding) {
    const Reservation& spec = *holding.spec;
    std::set<const NodeState*> held;
    for (const std::string& name : spec.held) held.insert(cluster_.Find(name));
    std::vector<Offer> candidates;
    std::string contested;
    for (const NodeState* state : cluster_.Select(spec.node_selector)) {
      if (!IsSound(state->node)) continue;
      if (rivals_.contains(state->node.name)) {
        contested = state->node.name;
      } else {
        candidates.push_back(
            {{!held.contains(state), state->load.all.pods - state->load.daemons.pods}, state});
      }
    }
    const auto last =
        candidates.begin() + std::min<ptrdiff_t>(std::ssize(candidates), spec.node_count);
    std::ranges::nth_element(candidates, last, Precedes);
    for (auto chosen = candidates.begin(); chosen != last; ++chosen)
      holding.nodes.push_back(chosen->state->node.name);
    if (std::ssize(holding.nodes) == spec.node_count) return;
    if (held.empty() && !contested.empty()) return Refuse(holding, contested);
    holding.problem = "TooFewNodes";
    holding.message = fmt::format("it has {} of its {}: no other ready node matches nodeSelector",
                                  candidates.size(), Plural(spec.node_count, "node"));
  }

  const placement::Cluster& cluster_;
  Time now_;
  std::map<std::string, std::string> rivals_;  // by node
};

}  // namespace

Holdings Allot(std::vector<std::shared_ptr<const Reservation>> reservations,
               const placement::Cluster& cluster, Time now) {
  // Those that hold nodes come first: creation times are whole seconds, and may be equal.
  std::ranges::sort(reservations, {}, [](const auto& spec) {
    return std::tuple(spec->held.empty(), spec->created, std::string_view(spec->name));
  });
  Holdings holdings;
  for (const auto& spec : reservations) {
    Holding& holding = holdings[spec->name] = {.spec = spec, .window = WindowFrom(*spec, now)};
    if (holding.window) holding.nodes = spec->held;
  }
  Allotter allotter(cluster, now);
  for (const auto& spec : reservations) {
    Holding& holding = holdings[spec->name];
    holding.nodes.clear();
    if (!spec->error.empty()) {
      holding = {.spec = spec, .problem = "InvalidSpec", .message = spec->error, .refused = true};
    } else if (holding.window) {
      allotter.Serve(holding, holdings);
    }
  }
  return holdings;
}

std::map<std::string, NodeMark> WantedMarks(const Holdings& holdings, Time now) {
  std::map<std::string, NodeMark> marks;
  for (const auto& [name, holding] : holdings) {
    if (!holding.NearAt(now)) continue;
    for (const std::string& node : holding.nodes) {
      if (!marks[node].tainted) marks[node] = {name, holding.window->start <= now};
    }
  }
  return marks;
}

std::map<std::string, NodeMark> MarksToChange(const Holdings& holdings,
                                              const placement::Cluster& cluster, Time now) {
  std::map<std::string, NodeMark> marks = WantedMarks(holdings, now);
  const auto labelled = cluster.ValuesOf(api::kReservationKey);
  for (const auto& [name, state] : cluster.nodes()) {
    const model::Node& node = state.node;
    if (labelled.contains(&state) || !node.reserved_by.empty() || !TaintedFor(node).empty()) {
      marks.try_emplace(name);
    }
  }
  std::erase_if(marks, [&](const auto& entry) {
    const NodeState* state = cluster.Find(entry.first);
    return state == nullptr || Bears(state->node, entry.second);
  });
  return marks;
}

bool Bears(const model::Node& node, const NodeMark& mark) {
  const std::string_view in_force = mark.tainted ? mark.reservation : std::string_view();
  return node.reserved_by == mark.reservation && TaintedFor(node) == in_force &&
         Lookup(node.labels, api::kReservationKey) == in_force;
}

std::string MarkedBy(const model::Node& node) {
  if (!node.reserved_by.empty()) return node.reserved_by;
  const std::string_view tainted = TaintedFor(node);
  return std::string(tainted.empty() ? Lookup(node.labels, api::kReservationKey) : tainted);
}

}  // namespace weir::steering
