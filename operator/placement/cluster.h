#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "operator/model/bound_pod.h"
#include "operator/model/node.h"
#include "operator/placement/natural_order.h"

namespace weir::placement {

// The two resources that nearly every pod asks for, where they can be read without a search.
struct Size {
  int64_t millicores = 0;
  int64_t bytes = 0;

  static Size Of(const model::Resources& resources);
  Size operator-(Size used) const { return {millicores - used.millicores, bytes - used.bytes}; }
  auto operator<=>(const Size&) const = default;
};

// What some pods take of a node.
struct Usage {
  int pods = 0;
  Size size;
  model::Resources others;
  std::vector<model::HostPort> host_ports;

  int64_t Of(std::string_view resource) const;
  void Add(const model::Resources& requests, const std::vector<model::HostPort>& ports);
  void Remove(const model::Resources& requests, const std::vector<model::HostPort>& ports);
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
// their node, and outlive it. Nodes change far less often than they are searched, so it keeps them
// indexed.
class Cluster {
  struct ByName {
    bool operator()(const NodeState* a, const NodeState* b) const {
      return a->node.name < b->node.name;
    }
  };
  struct Naturally {
    bool operator()(const NodeState* a, const NodeState* b) const {
      return NaturallyBefore(a->node.name, b->node.name);
    }
  };

 public:
  using Nodes = std::map<std::string, NodeState, std::less<>>;
  using Sizes = std::map<const NodeState*, Size, Naturally>;

  // A copy's indexes would point into the original.
  Cluster() = default;
  Cluster(Cluster&&) = default;
  Cluster& operator=(Cluster&&) = default;

  void SetNode(model::Node node);
  void RemoveNode(std::string_view name);

  void AddPod(const model::BoundPod& pod);
  // Takes the value that was added.
  void RemovePod(const model::BoundPod& pod);

  const Nodes& nodes() const { return nodes_; }
  // What each node has for pods, in the natural order of their names.
  const Sizes& sizes() const { return sizes_; }
  const NodeState* Find(std::string_view name) const;
  bool HasNode(std::string_view name) const { return by_name_.contains(name); }
  // Those that have all of the labels, in the order of nodes().
  std::vector<const NodeState*> Select(const StringMap& selector) const;
  // Those that have the label, with its value.
  std::unordered_map<const NodeState*, std::string_view> ValuesOf(std::string_view key) const;

 private:
  using NodeSet = std::set<const NodeState*, ByName>;
  using Values = std::map<std::string, NodeSet, std::less<>>;

  void Index(NodeState& state);
  void Unindex(const NodeState& state);
  Load& LoadOf(const std::string& node);

  Nodes nodes_;
  std::map<std::string, Load, std::less<>> awaiting_node_;
  std::unordered_map<std::string_view, NodeState*> by_name_;
  std::map<std::string, Values, std::less<>> by_label_;
  Sizes sizes_;
};

}  // namespace weir::placement
