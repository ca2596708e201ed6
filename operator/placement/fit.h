#pragma once

// One pod against one node, by the rules of kube-scheduler's six basic filters.

#include <cstdint>
#include <string_view>
#include <vector>

#include "operator/model/node.h"
#include "operator/model/pod_spec.h"
#include "operator/placement/cluster.h"

namespace weir::placement {

// In the order in which the scheduler applies them.
enum class Rule { kCordon, kNodeName, kTaint, kSelector, kAffinity, kHostPort, kResource };

// One thing that keeps the pod off the node. It points into both, so they must outlive it.
struct Obstacle {
  Rule rule{};
  bool lasting = true;    // it would remain if all work on the node finished
  std::string_view name;  // the key of the taint or label, or the resource

  const model::Taint* taint = nullptr;
  const model::NodeRequirement* requirement = nullptr;  // null for an affinity of empty terms
  const model::HostPort* port = nullptr;

  int64_t asked = 0;
  int64_t free = 0;     // now
  int64_t offered = 0;  // when only daemons run
};

enum class Outcome { kFits, kFull, kNever };

struct Verdict {
  Outcome outcome = Outcome::kFits;
  // All of them, in the order of the rules; the scheduler stops at the first rule that fails.
  // Of an affinity's terms, only the one that the node comes nearest to is represented.
  std::vector<Obstacle> obstacles;
  int64_t copies = 0;  // how many such pods the node takes now
  Obstacle next;       // where it fits: what keeps off one more than that
};

Verdict Judge(const model::PodSpec& pod, const NodeState& state);

// The same `copies`, with `usage` for the node's load. It stops at the first obstacle.
int64_t CountCopies(const model::PodSpec& pod, const model::Node& node, const Usage& usage);

// What the node has under the label or field that the obstacle is about; null if nothing.
const std::string* FoundValue(const Obstacle& obstacle, const model::Node& node);

}  // namespace weir::placement
