#include "operator/placement/describe.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "operator/placement/remedy.h"
#include "operator/placement/wording.h"

namespace weir::placement {
namespace {

std::string Describe(const Sample& sample) {
  std::vector<std::string> values;
  values.reserve(sample.values.size() + 1);
  for (std::string_view value : sample.values) values.emplace_back(value.empty() ? "\"\"" : value);
  if (sample.has_more) values.emplace_back("...");
  return Join(values, ", ");
}

std::string DescribeFound(std::string_view key, const Sample& found) {
  if (found.values.empty()) return "found no such label";
  return fmt::format("found {}={}", key, Describe(found));
}

std::string DescribeRequirement(const model::NodeRequirement& requirement) {
  Sample values;
  for (const std::string& value : requirement.values) values.Add(value);
  const std::string& key = requirement.key;
  switch (requirement.op) {
    using enum model::NodeRequirement::Operator;
    case kIn:
      return fmt::format("{} in ({})", key, Describe(values));
    case kNotIn:
      return fmt::format("{} not in ({})", key, Describe(values));
    case kExists:
      return fmt::format("the label {}", key);
    case kDoesNotExist:
      return fmt::format("no label {}", key);
    case kGt:
      return fmt::format("{} > {}", key, Describe(values));
    case kLt:
      return fmt::format("{} < {}", key, Describe(values));
    case kUnknown:
      break;
  }
  return fmt::format("{} with an unknown operator", key);
}

std::string DescribeAffinity(const model::PodSpec& pod, const Obstacle& obstacle,
                             const Sample& found) {
  if (obstacle.requirement == nullptr) return "the node affinity is empty, which matches no node";
  return fmt::format("the {}node affinity asks for {} ({})",
                     pod.affinity->size() > 1 ? "nearest term of the " : "",
                     DescribeRequirement(*obstacle.requirement),
                     DescribeFound(obstacle.name, found));
}

std::string DescribeTaint(const model::Taint& taint) {
  const std::string_view state = StateBehind(taint);
  return state.empty()
             ? fmt::format("the pod does not tolerate the taint {}", model::FormatTaint(taint))
             : fmt::format("{} (taint {})", state, model::FormatTaint(taint));
}

std::string DescribePort(const model::HostPort& port) {
  if (port.port == 0) return "the one place that placement.exclusive allows on a node";
  return fmt::format("host port {}/{}", port.port, port.protocol);
}

// The resources that the group's nearest node is short of, as parallel lists.
struct Shortfalls {
  std::vector<std::string> asked, there, missing, daemons;
  bool has_any = false;  // of at least one of them

  void Add(const Obstacle& obstacle, const NodeState& state) {
    const std::string_view name = obstacle.name;
    const int64_t amount = obstacle.lasting ? obstacle.offered : obstacle.free;
    has_any = has_any || amount > 0;
    asked.push_back(DescribeRequest(name, obstacle.asked));
    there.push_back(DescribeAmount(name, amount));
    missing.push_back(DescribeAmount(name, obstacle.asked - amount));
    const int64_t taken = model::AmountOf(state.node.allocatable, name) - obstacle.offered;
    if (taken > 0) daemons.push_back(DescribeRequest(name, taken));
  }
};

std::string DescribeShortfalls(const Shortfalls& shortfalls, const NodeGroup& group) {
  const std::string& node = group.nearest->node.name;
  const std::string asks = fmt::format("the pod asks for {}", ListOf(shortfalls.asked));
  const std::string gap =
      shortfalls.has_any ? fmt::format(", which is {} short", ListOf(shortfalls.missing)) : "";
  if (group.verdict.outcome == Outcome::kFull) {
    return fmt::format("{}; {}{} has {} free{}", asks, node,
                       group.count > 1 ? ", the nearest," : "", ListOf(shortfalls.there), gap);
  }
  const std::string after_daemons =
      shortfalls.daemons.empty()
          ? ""
          : fmt::format(" after {} for DaemonSet and static pods", ListOf(shortfalls.daemons));
  return fmt::format("{}; the largest matching node offers {}{}{}", asks, ListOf(shortfalls.there),
                     after_daemons, gap);
}

std::string DescribeRoom(const NodeGroup& group) {
  const Obstacle& next = group.verdict.next;
  const std::string room = fmt::format("room for {}", Plural(group.copies, "pod"));
  if (next.rule == Rule::kHostPort) {
    return fmt::format("{}; each takes {}", room, DescribePort(*next.port));
  }
  return fmt::format("{}; each asks for {}, and {} has {} free", room,
                     DescribeRequest(next.name, next.asked), group.nearest->node.name,
                     DescribeAmount(next.name, next.free));
}

}  // namespace

std::string DescribeMembers(const NodeGroup& group) {
  // Cloud providers' node names are long, and one is enough to look at.
  Sample names = group.names;
  while (names.values.size() > 1 && Describe(names).size() > 60) {
    names.values.pop_back();
    names.has_more = true;
  }
  return fmt::format("{} ({})", Plural(group.count, "node"), Truncate(Describe(names), 100));
}

std::string DescribeTreatment(const model::PodSpec& pod, const NodeGroup& group) {
  const Verdict& verdict = group.verdict;
  if (verdict.outcome == Outcome::kFits) return DescribeRoom(group);

  std::vector<std::string> clauses;
  Shortfalls shortfalls;
  for (size_t i = 0; i < verdict.obstacles.size(); ++i) {
    const Obstacle& obstacle = verdict.obstacles[i];
    if (!Characterises(obstacle, verdict)) continue;
    switch (obstacle.rule) {
      case Rule::kCordon:
        clauses.emplace_back("cordoned");
        break;
      case Rule::kNodeName:
        clauses.push_back(fmt::format("nodeName asks for {}", pod.node_name));
        break;
      case Rule::kTaint:
        clauses.push_back(DescribeTaint(*obstacle.taint));
        break;
      case Rule::kSelector:
        clauses.push_back(fmt::format("nodeSelector asks for the label {}={} ({})", obstacle.name,
                                      Lookup(pod.node_selector, obstacle.name),
                                      DescribeFound(obstacle.name, group.found[i])));
        break;
      case Rule::kAffinity:
        clauses.push_back(DescribeAffinity(pod, obstacle, group.found[i]));
        break;
      case Rule::kHostPort:
        clauses.push_back(fmt::format("{} is taken{}", DescribePort(*obstacle.port),
                                      obstacle.lasting ? " by a DaemonSet or static pod" : ""));
        break;
      case Rule::kResource:
        shortfalls.Add(obstacle, *group.nearest);
        break;
    }
  }
  if (!shortfalls.asked.empty()) clauses.push_back(DescribeShortfalls(shortfalls, group));
  return Truncate(Join(clauses, "; "), 320);
}

}  // namespace weir::placement
