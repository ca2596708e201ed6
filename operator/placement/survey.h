#pragma once

// One pod against every node, in one pass that builds no text.

#include <cstdint>
#include <string_view>
#include <vector>

#include "operator/model/pod_spec.h"
#include "operator/placement/cluster.h"
#include "operator/placement/fit.h"

namespace weir::placement {

// The first few of many different values.
struct Sample {
  static constexpr size_t kSize = 3;

  std::vector<std::string_view> values;
  bool has_more = false;

  void Add(std::string_view value);
};

// Nodes that treat the pod alike. It points into the pod and the cluster.
struct NodeGroup {
  int count = 0;
  int64_t copies = 0;
  Sample names;
  std::vector<Sample> found;  // for each obstacle that is about a label, the values they do have

  const NodeState* nearest = nullptr;  // the first by name of those nearest to taking the pod
  Verdict verdict;                     // on that node
  double distance = 0;
};

// Whether the obstacle is among those that put the node in its group. Like the scheduler, this
// passes over the size of a node that the pod may not go to anyway.
bool Characterises(const Obstacle& obstacle, const Verdict& verdict);

// Nodes that fit come first, then full ones, then the rest; each kind nearest first.
std::vector<NodeGroup> Survey(const model::PodSpec& pod, const Cluster& cluster);

}  // namespace weir::placement
