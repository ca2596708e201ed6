#include "operator/placement/fit.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "base/text.h"

namespace weir::placement {
namespace {

using model::HostPort;
using model::Node;
using model::NodeRequirement;
using model::PodSpec;
using model::Taint;
using Obstacles = std::vector<Obstacle>;

constexpr std::string_view kCordonTaint = "node.kubernetes.io/unschedulable";

bool Tolerates(const PodSpec& pod, std::string_view key, std::string_view value,
               std::string_view effect) {
  // A pod that names its node bypasses the scheduler, and the kubelet minds only NoExecute.
  if (!pod.node_name.empty() && effect == "NoSchedule") return true;
  return std::ranges::any_of(pod.tolerations, [&](const model::Toleration& toleration) {
    return (toleration.effect.empty() || toleration.effect == effect) &&
           (toleration.key.empty() || toleration.key == key) &&
           (toleration.any_value || toleration.value == value);
  });
}

bool CordonBars(const PodSpec& pod, const Node& node) {
  return node.cordoned && !Tolerates(pod, kCordonTaint, "", "NoSchedule");
}

void CheckCordon(const PodSpec& pod, const Node& node, Obstacles& obstacles) {
  if (CordonBars(pod, node)) obstacles.push_back({.rule = Rule::kCordon});
}

bool NamesAnother(const PodSpec& pod, const Node& node) {
  return !pod.node_name.empty() && pod.node_name != node.name;
}

void CheckNodeName(const PodSpec& pod, const Node& node, Obstacles& obstacles) {
  if (NamesAnother(pod, node)) obstacles.push_back({.rule = Rule::kNodeName});
}

void CheckTaints(const PodSpec& pod, const Node& node, Obstacles& obstacles) {
  for (const Taint& taint : node.taints) {
    if (Tolerates(pod, taint.key, taint.value, taint.effect)) continue;
    if (taint.key == kCordonTaint && CordonBars(pod, node)) continue;  // the same obstacle again
    obstacles.push_back({.rule = Rule::kTaint, .name = taint.key, .taint = &taint});
  }
}

const std::string* Label(const Node& node, std::string_view key) {
  const auto found = node.labels.find(key);
  return found == node.labels.end() ? nullptr : &found->second;
}

bool HasLabel(const Node& node, std::string_view key, std::string_view wanted) {
  const std::string* value = Label(node, key);
  return value != nullptr && *value == wanted;
}

void CheckSelector(const PodSpec& pod, const Node& node, Obstacles& obstacles) {
  for (const auto& [key, wanted] : pod.node_selector) {
    if (!HasLabel(node, key, wanted)) obstacles.push_back({.rule = Rule::kSelector, .name = key});
  }
}

// Gt and Lt take one bound, and hold only between integers.
bool Compares(const NodeRequirement& requirement, const std::string* value) {
  if (value == nullptr || requirement.values.size() != 1) return false;
  const auto number = ParseInteger(*value);
  // The scheduler wants the bound to be a valid label value, which has no sign.
  const auto bound = ParseInteger(requirement.values.front());
  if (!number || !bound || requirement.values.front().starts_with('-')) return false;
  return requirement.op == NodeRequirement::Operator::kGt ? *number > *bound : *number < *bound;
}

bool Meets(const Node& node, const NodeRequirement& requirement) {
  const std::string* value = requirement.on_name ? &node.name : Label(node, requirement.key);
  const bool listed =
      value != nullptr && std::ranges::find(requirement.values, *value) != requirement.values.end();
  switch (requirement.op) {
    using enum NodeRequirement::Operator;
    case kIn:
      return listed;
    case kNotIn:
      return !listed;
    case kExists:
      return value != nullptr;
    case kDoesNotExist:
      return value == nullptr;
    case kGt:
    case kLt:
      return Compares(requirement, value);
    case kUnknown:
      break;
  }
  return false;
}

void CheckAffinity(const PodSpec& pod, const Node& node, Obstacles& obstacles) {
  if (!pod.affinity) return;
  const auto unmet = [&](const NodeRequirement& requirement) { return !Meets(node, requirement); };
  const model::AffinityTerm* nearest = nullptr;
  auto fewest = std::numeric_limits<ptrdiff_t>::max();
  for (const model::AffinityTerm& term : *pod.affinity) {
    if (term.empty()) continue;
    const ptrdiff_t misses = std::ranges::count_if(term, unmet);
    if (misses == 0) return;
    if (misses < fewest) nearest = &term;
    fewest = std::min(fewest, misses);
  }
  if (nearest == nullptr) {
    obstacles.push_back({.rule = Rule::kAffinity});
    return;
  }
  for (const NodeRequirement& requirement : *nearest) {
    if (!unmet(requirement)) continue;
    obstacles.push_back(
        {.rule = Rule::kAffinity, .name = requirement.key, .requirement = &requirement});
  }
}

bool IsTaken(const HostPort& port, const Usage& usage) {
  return std::ranges::any_of(usage.host_ports, [&](const HostPort& held) {
    return held.port == port.port && held.protocol == port.protocol &&
           (held.address == port.address || held.address == model::kEveryAddress ||
            port.address == model::kEveryAddress);
  });
}

void LimitCopies(int64_t copies, const Obstacle& limit, Verdict& verdict) {
  if (copies == 0) verdict.obstacles.push_back(limit);
  if (copies >= verdict.copies) return;
  verdict.copies = copies;
  verdict.next = limit;
}

void CheckHostPorts(const PodSpec& pod, const Load& load, Verdict& verdict) {
  for (const HostPort& port : pod.host_ports) {
    LimitCopies(IsTaken(port, load.all) ? 0 : 1,
                {.rule = Rule::kHostPort, .lasting = IsTaken(port, load.daemons), .port = &port},
                verdict);
  }
}

void CheckResource(std::string_view name, int64_t asked, const NodeState& state, Verdict& verdict) {
  const int64_t allocatable = model::AmountOf(state.node.allocatable, name);
  const int64_t free = std::max<int64_t>(allocatable - state.load.all.Of(name), 0);
  const int64_t offered = std::max<int64_t>(allocatable - state.load.daemons.Of(name), 0);
  LimitCopies(free / asked,
              {.rule = Rule::kResource,
               .lasting = asked > offered,
               .name = name,
               .asked = asked,
               .free = free,
               .offered = offered},
              verdict);
}

bool MayGoTo(const PodSpec& pod, const Node& node) {
  auto tolerated = [&](const Taint& t) { return Tolerates(pod, t.key, t.value, t.effect); };
  auto labelled = [&](const auto& label) { return HasLabel(node, label.first, label.second); };
  auto met = [&](const model::AffinityTerm& term) {
    return !term.empty() && std::ranges::all_of(term, [&](auto& r) { return Meets(node, r); });
  };
  return !CordonBars(pod, node) && !NamesAnother(pod, node) &&
         std::ranges::all_of(node.taints, tolerated) &&
         std::ranges::all_of(pod.node_selector, labelled) &&
         (!pod.affinity || std::ranges::any_of(*pod.affinity, met));
}

}  // namespace

Verdict Judge(const PodSpec& pod, const NodeState& state) {
  Verdict verdict{.copies = std::numeric_limits<int64_t>::max()};
  CheckCordon(pod, state.node, verdict.obstacles);
  CheckNodeName(pod, state.node, verdict.obstacles);
  CheckTaints(pod, state.node, verdict.obstacles);
  CheckSelector(pod, state.node, verdict.obstacles);
  CheckAffinity(pod, state.node, verdict.obstacles);
  CheckHostPorts(pod, state.load, verdict);
  for (const auto& [name, asked] : pod.requests) CheckResource(name, asked, state, verdict);
  CheckResource(model::kPods, 1, state, verdict);

  if (!verdict.obstacles.empty()) {
    verdict.copies = 0;
    verdict.outcome = std::ranges::any_of(verdict.obstacles, &Obstacle::lasting) ? Outcome::kNever
                                                                                 : Outcome::kFull;
  }
  return verdict;
}

int64_t CountCopies(const PodSpec& pod, const Node& node, const Usage& usage) {
  auto free = [&](std::string_view name) {
    return model::AmountOf(node.allocatable, name) - usage.Of(name);
  };
  auto taken = [&](const HostPort& port) { return IsTaken(port, usage); };
  if (std::ranges::any_of(pod.host_ports, taken) || !MayGoTo(pod, node)) return 0;
  int64_t copies = free(model::kPods);
  if (!pod.host_ports.empty()) copies = std::min<int64_t>(copies, 1);
  for (const auto& [name, asked] : pod.requests) copies = std::min(copies, free(name) / asked);
  return std::max<int64_t>(copies, 0);
}

const std::string* FoundValue(const Obstacle& obstacle, const Node& node) {
  if (obstacle.rule != Rule::kSelector && obstacle.requirement == nullptr) return nullptr;
  const bool on_name = obstacle.requirement != nullptr && obstacle.requirement->on_name;
  return on_name ? &node.name : Label(node, obstacle.name);
}

}  // namespace weir::placement
