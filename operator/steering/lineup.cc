#include "operator/steering/lineup.h"

#include <array>
#include <map>
#include <unordered_map>

#include "operator/api/names.h"

namespace weir::steering {
namespace {

using placement::Cluster;
using placement::NodeState;
using Candidates = std::vector<Candidate>;

constexpr std::string_view kByLabel = "Label:";

// A stable sort that works out each key once. Nodes come in few shapes, so it is all but linear.
template <class KeyOf, class Before = std::less<>>
void Regroup(Candidates& candidates, KeyOf key_of, Before before = {}) {
  std::map<std::invoke_result_t<KeyOf, const Candidate&>, Candidates, Before> groups(before);
  for (const Candidate& candidate : candidates) groups[key_of(candidate)].push_back(candidate);
  auto next = candidates.begin();
  for (const auto& [key, group] : groups) next = std::ranges::copy(group, next).out;
}

// Group has no say here: a pool has applied it before the pod exists.
void SortBy(std::string_view key, const Cluster& cluster, Candidates& candidates) {
  if (key.starts_with(kByLabel)) {
    auto values = cluster.ValuesOf(key.substr(kByLabel.size()));
    Regroup(
        candidates, [&](const Candidate& candidate) { return values[candidate.state]; },
        [](std::string_view a, std::string_view b) {
          return a != b && !a.empty() && (b.empty() || NaturallyBefore(a, b));
        });
  } else if (key != "Group") {
    const auto amount =
        key.ends_with("Cores") ? &placement::Size::millicores : &placement::Size::bytes;
    const int sign = key.starts_with("Less") ? 1 : -1;
    Regroup(candidates, [&](const Candidate& candidate) { return sign * candidate.size.*amount; });
  }
}

auto NodesOf(const std::vector<const Holding*>& holdings, const Cluster& cluster) {
  std::unordered_map<const NodeState*, const Holding*> nodes;
  for (const Holding* holding : holdings) {
    for (const std::string& name : holding->nodes) nodes[cluster.Find(name)] = holding;
  }
  return nodes;
}

}  // namespace

bool IsOrderKey(std::string_view key) {
  constexpr std::array kKeys = {"Group",     "Name",       "LessCores",
                                "MoreCores", "LessMemory", "MoreMemory"};
  return std::ranges::count(kKeys, key) > 0 || (key.starts_with(kByLabel) && key != kByLabel);
}

Candidates Muster(const Cluster& cluster) {
  Candidates everyone;
  everyone.reserve(cluster.sizes().size());
  for (const auto& [state, size] : cluster.sizes()) {
    everyone.push_back({.state = state, .size = size, .free = size - state->load.all.size});
  }
  return everyone;
}

Candidates LineUp(const Candidates& everyone, const Access& access, const Cluster& cluster) {
  const auto inside = NodesOf(access.entered, cluster);
  const auto avoided = NodesOf(access.avoided, cluster);
  const auto reserved = cluster.ValuesOf(api::kReservationKey);
  Candidates candidates;
  candidates.reserve(everyone.size());
  for (Candidate candidate : everyone) {
    if (const auto held = inside.find(candidate.state); held != inside.end()) {
      candidate.holding = held->second;
    } else if (!access.wishes.reservation.empty() || reserved.contains(candidate.state)) {
      continue;
    }
    if (!avoided.contains(candidate.state)) candidates.push_back(candidate);
  }
  for (const std::string& key : access.wishes.node_labels) {
    const auto labelled = cluster.ValuesOf(key);
    std::erase_if(candidates, [&](const Candidate& c) { return !labelled.contains(c.state); });
  }
  // No two nodes have one name, so keys after that decide nothing. The first key is applied last.
  const std::vector<std::string>& order = access.wishes.order;
  for (auto key = std::ranges::find(order, "Name"); key != order.begin();) {
    SortBy(*--key, cluster, candidates);
  }
  if (!inside.empty()) Regroup(candidates, [](const Candidate& c) { return c.holding == nullptr; });
  return candidates;
}

}  // namespace weir::steering
