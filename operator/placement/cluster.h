#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "operator/model/bound_pod.h"
#include "operator/model/node.h"

namespace weir::placement {

// What some pods take of a node.
struct Usage {
  int pods = 0;
  model::Resources requests;
  std::vector<model::HostPort> host_ports;

  void Add(const model::BoundPod& pod);
  void Remove(const model::BoundPod& pod);
};

struct Load {
  Usage all;
  Usage daemons;  // the part that stays when all work has finished
  int batch_pods = 0;
};

struct NodeState {
  model::Node node;
  Load load;
};

// The nodes and what is bound to them, kept current one change at a time. Pods may arrive before
// their node, and outlive it.
class Cluster {
 public:
  using Nodes = std::map<std::string, NodeState, std::less<>>;

  void SetNode(model::Node node);
  void RemoveNode(std::string_view name);
  bool HasNode(std::string_view name) const { return nodes_.contains(name); }

  void AddPod(const model::BoundPod& pod);
  // Takes the value that was added.
  void RemovePod(const model::BoundPod& pod);

  const Nodes& nodes() const { return nodes_; }

 private:
  Load& LoadOf(const std::string& node);

  Nodes nodes_;
  std::map<std::string, Load, std::less<>> awaiting_node_;
};

}  // namespace weir::placement
