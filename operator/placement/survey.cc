#include "operator/placement/survey.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "operator/placement/remedy.h"

namespace weir::placement {
namespace {

// What obstacles have in common when their nodes are alike. Amounts are left out, and so is which
// resource is short.
struct Trait {
  Rule rule{};
  std::string_view name;
  std::string_view taint_value;
  std::string_view taint_effect;
  const model::NodeRequirement* requirement = nullptr;

  auto operator<=>(const Trait&) const = default;
};

using Likeness = std::pair<Outcome, std::vector<Trait>>;

void FillLikeness(const Verdict& verdict, Likeness& likeness) {
  auto& [outcome, traits] = likeness;
  outcome = verdict.outcome;
  traits.clear();
  for (const Obstacle& obstacle : verdict.obstacles) {
    if (!Characterises(obstacle, verdict)) continue;
    Trait trait{.rule = obstacle.rule, .requirement = obstacle.requirement};
    if (obstacle.rule != Rule::kResource) trait.name = obstacle.name;
    if (obstacle.taint != nullptr) {
      // The value of a taint that reports a state is a timestamp, if anything.
      if (StateBehind(*obstacle.taint).empty()) trait.taint_value = obstacle.taint->value;
      trait.taint_effect = obstacle.taint->effect;
    }
    if (traits.empty() || traits.back() != trait) traits.push_back(trait);
  }
}

void Include(const NodeState& state, Verdict verdict, NodeGroup& group) {
  ++group.count;
  // A node may claim any number of pod slots.
  group.copies += std::min<int64_t>(verdict.copies, 1 << 30);
  group.names.Add(state.node.name);
  group.found.resize(std::max(group.found.size(), verdict.obstacles.size()));
  for (size_t i = 0; i < verdict.obstacles.size(); ++i) {
    if (const std::string* value = FoundValue(verdict.obstacles[i], state.node)) {
      group.found[i].Add(*value);
    }
  }
  if (const double distance = Distance(verdict); group.count == 1 || distance < group.distance) {
    group.nearest = &state;
    group.verdict = std::move(verdict);
    group.distance = distance;
  }
}

}  // namespace

void Sample::Add(std::string_view value) {
  if (has_more || std::ranges::find(values, value) != values.end()) return;
  has_more = values.size() == kSize;
  if (!has_more) values.push_back(value);
}

bool Characterises(const Obstacle& obstacle, const Verdict& verdict) {
  if (verdict.outcome != Outcome::kNever) return true;
  const bool may_go_there = verdict.obstacles.front().rule >= Rule::kHostPort;
  return obstacle.lasting && (may_go_there || obstacle.rule < Rule::kHostPort);
}

std::vector<NodeGroup> Survey(const model::PodSpec& pod, const Cluster& cluster) {
  std::map<Likeness, NodeGroup> by_likeness;
  Likeness likeness;
  for (const auto& [name, state] : cluster.nodes()) {
    Verdict verdict = Judge(pod, state);
    FillLikeness(verdict, likeness);
    Include(state, std::move(verdict), by_likeness[likeness]);
  }

  std::vector<NodeGroup> groups;
  groups.reserve(by_likeness.size());
  for (auto& [key, group] : by_likeness) groups.push_back(std::move(group));
  std::ranges::sort(groups, {}, [](const NodeGroup& group) {
    return std::tuple(group.verdict.outcome, group.distance, -group.count,
                      group.names.values.front());
  });
  return groups;
}

}  // namespace weir::placement
