#include "operator/placement/remedy.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "operator/placement/fix_yaml.h"
#include "operator/placement/wording.h"

namespace weir::placement {
namespace {

using model::NodeRequirement;
using model::PodSpec;
using model::Quantity;

constexpr auto kStateTaints = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"node.kubernetes.io/not-ready", "not ready"},
    {"node.kubernetes.io/unreachable", "unreachable"},
    {"node.kubernetes.io/unschedulable", "cordoned"},
    {"node.kubernetes.io/memory-pressure", "short of memory"},
    {"node.kubernetes.io/disk-pressure", "short of disk"},
    {"node.kubernetes.io/pid-pressure", "short of process IDs"},
    {"node.kubernetes.io/network-unavailable", "without a network"},
    {"node.kubernetes.io/out-of-service", "out of service"},
    {"node.cloudprovider.kubernetes.io/uninitialized", "still starting"},
    {"node.cloudprovider.kubernetes.io/shutdown", "shut down"},
    {"karpenter.sh/unregistered", "still starting"},
    {"karpenter.sh/disrupted", "being removed"},
    {"ToBeDeletedByClusterAutoscaler", "being removed"},
});

enum class Cure {
  kEdit,  // of the ScaledJob
  kWait,  // for the node to recover or be uncordoned
  kNone,  // that could be advised in good conscience
};

Cure CureFor(const Obstacle& obstacle) {
  const std::string_view name = obstacle.name;
  switch (obstacle.rule) {
    case Rule::kCordon:
      return Cure::kWait;
    case Rule::kTaint:
      if (!StateBehind(*obstacle.taint).empty()) return Cure::kWait;
      return name == "node-role.kubernetes.io/control-plane" ||
                     name == "node-role.kubernetes.io/master" || name == "CriticalAddonsOnly"
                 ? Cure::kNone
                 : Cure::kEdit;
    case Rule::kSelector:
    case Rule::kAffinity:
      // The image would not run there.
      return name == "kubernetes.io/os" || name == "kubernetes.io/arch" ? Cure::kNone : Cure::kEdit;
    case Rule::kResource:
      return obstacle.offered == 0 || model::IsHugePages(name) ? Cure::kNone : Cure::kEdit;
    case Rule::kNodeName:
    case Rule::kHostPort:
      break;
  }
  return Cure::kNone;
}

// Widens the requirement to take in the node's value where it can, and otherwise drops it.
void RelaxAffinity(const PodSpec& pod, const model::Node& node, const Verdict& verdict,
                   PodSpec& edited) {
  std::vector<model::AffinityTerm> terms;
  for (const model::AffinityTerm& term : *pod.affinity) {
    model::AffinityTerm relaxed;
    for (const NodeRequirement& requirement : term) {
      const auto unmet = std::ranges::find(verdict.obstacles, &requirement, &Obstacle::requirement);
      if (unmet == verdict.obstacles.end()) {
        relaxed.push_back(requirement);
      } else if (const std::string* value = FoundValue(*unmet, node);
                 value != nullptr && requirement.op == NodeRequirement::Operator::kIn) {
        relaxed.push_back(requirement);
        if (requirement.on_name) relaxed.back().values.clear();  // a field takes just one
        relaxed.back().values.push_back(*value);
      }
    }
    if (term.empty()) continue;
    if (relaxed.empty()) {  // a term that asks for nothing would let every node through
      terms.clear();
      break;
    }
    terms.push_back(std::move(relaxed));
  }
  edited.affinity = terms.empty() ? std::nullopt : std::optional(std::move(terms));
}

// A limit that equals the request goes down with it: extended resources demand that, and the pod
// keeps its QoS class.
void CapContainers(const std::string& resource, Quantity cap, PodSpec& pod) {
  for (model::Container& container : pod.containers) {
    auto& [requests, limits] = container.resources;
    const auto request = requests.find(resource);
    if (request == requests.end() || request->second <= cap) continue;
    const auto limit = limits.find(resource);
    if (limit != limits.end() && limit->second == request->second) limit->second = cap;
    request->second = cap;
  }
}

// Cuts the largest requests first, by no more than it takes. False if even the least is too much.
bool LowerRequests(const Obstacle& shortfall, PodSpec& pod) {
  const std::string resource(shortfall.name);
  const int64_t step = model::IsCountedInBytes(resource) ? 1 << 20 : 1;
  const auto fits_with_cap = [&](int64_t steps) {
    PodSpec trial{.containers = pod.containers, .overhead = pod.overhead};
    CapContainers(resource, model::ToQuantity(resource, steps * step), trial);
    return model::AmountOf(model::TotalRequests(trial), resource) <= shortfall.offered;
  };
  const int64_t overhead = model::AmountOf(model::ToResources(pod.overhead), resource);
  const int64_t budget = (shortfall.offered - overhead) / step;
  int64_t low = 0;
  for (int64_t high = budget; low < high;) {
    const int64_t middle = (low + high + 1) / 2;
    if (fits_with_cap(middle)) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  if (low == 0) return false;

  CapContainers(resource, model::ToQuantity(resource, low * step), pod);
  if (auto whole = pod.pod_level.requests.find(resource); whole != pod.pod_level.requests.end()) {
    // Not rounded to a step: it may not be less than the containers' total.
    whole->second = model::ToQuantity(resource, shortfall.offered - overhead);
  }
  pod.requests = model::TotalRequests(pod);
  return true;
}

}  // namespace

std::string_view StateBehind(const model::Taint& taint) {
  for (const auto& [key, state] : kStateTaints) {
    if (taint.key == key) return state;
  }
  // How network and storage agents mark a node that they have not set up yet.
  return taint.key.ends_with("/agent-not-ready") ? "still starting" : "";
}

// A toleration is the unit. A changed selector goes more against the author's intent, and so does
// a request cut by more than half.
double Distance(const Verdict& verdict) {
  double distance = 0;
  double worst_cut = 0;
  for (const Obstacle& obstacle : verdict.obstacles) {
    const auto missing_share = [&](int64_t there) {
      return static_cast<double>(obstacle.asked - there) / static_cast<double>(obstacle.asked);
    };
    if (!obstacle.lasting) {
      distance += 0.001 * (obstacle.rule == Rule::kResource ? missing_share(obstacle.free) : 1);
    } else if (const Cure cure = CureFor(obstacle); cure != Cure::kEdit) {
      distance += cure == Cure::kWait ? 0.1 : 100;
    } else if (obstacle.rule == Rule::kResource) {
      worst_cut = std::max(worst_cut, missing_share(obstacle.offered));
    } else {
      distance += obstacle.rule == Rule::kTaint ? 1 : 1.5;
    }
  }
  return distance + 2 * worst_cut;
}

Remedy FindRemedy(const PodSpec& pod, const NodeState& state, const Verdict& verdict) {
  PodSpec edited = pod;
  std::vector<std::string> steps;
  std::vector<std::string> lowered;
  bool must_wait = false;
  const auto advise = [&](std::string step) {
    if (std::ranges::find(steps, step) == steps.end()) steps.push_back(std::move(step));
  };

  for (const Obstacle& obstacle : verdict.obstacles) {
    if (!obstacle.lasting) continue;
    const Cure cure = CureFor(obstacle);
    if (cure == Cure::kNone) return {};
    if (cure == Cure::kWait) {
      must_wait = true;
      advise(obstacle.rule == Rule::kCordon
                 ? "uncordon it"
                 : fmt::format("wait for its taint {} to go", obstacle.name));
    } else if (obstacle.rule == Rule::kTaint) {
      const model::Taint& taint = *obstacle.taint;
      edited.tolerations.push_back({taint.key, taint.value.empty(), taint.value, taint.effect});
      advise(fmt::format("tolerate {}", model::FormatTaint(taint)));
    } else if (obstacle.rule == Rule::kSelector) {
      const std::string key(obstacle.name);
      if (const std::string* value = FoundValue(obstacle, state.node)) {
        edited.node_selector[key] = *value;
        advise(fmt::format("select {}={}", key, *value));
      } else {
        edited.node_selector.erase(key);
        advise(fmt::format("drop {} from nodeSelector", key));
      }
    } else if (obstacle.rule == Rule::kAffinity) {
      RelaxAffinity(pod, state.node, verdict, edited);
      advise("relax the node affinity");
    } else {
      if (!LowerRequests(obstacle, edited)) return {};
      lowered.push_back(
          DescribeRequest(obstacle.name, model::AmountOf(edited.requests, obstacle.name)));
    }
  }
  if (!lowered.empty()) advise(fmt::format("lower the requests to {}", ListOf(lowered)));
  return {.advice = ListOf(steps), .fix = must_wait ? "" : FixYaml(pod, edited)};
}

}  // namespace weir::placement
