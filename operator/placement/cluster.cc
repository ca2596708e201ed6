#include "operator/placement/cluster.h"

#include <algorithm>

namespace weir::placement {
namespace {

void Count(const model::Resources& requests, int pods, Usage& usage) {
  usage.pods += pods;
  for (const auto& [name, amount] : requests) {
    if (name == model::kCpu) {
      usage.size.millicores += pods * amount;
    } else if (name == model::kMemory) {
      usage.size.bytes += pods * amount;
    } else {
      int64_t& total = usage.others[name];
      total += pods * amount;
      if (total == 0) usage.others.erase(name);
    }
  }
}

}  // namespace

Size Size::Of(const model::Resources& resources) {
  return {model::AmountOf(resources, model::kCpu), model::AmountOf(resources, model::kMemory)};
}

int64_t Usage::Of(std::string_view resource) const {
  if (resource == model::kCpu) return size.millicores;
  if (resource == model::kMemory) return size.bytes;
  return resource == model::kPods ? pods : model::AmountOf(others, resource);
}

void Usage::Add(const model::Resources& requests, const std::vector<model::HostPort>& ports) {
  Count(requests, 1, *this);
  host_ports.insert(host_ports.end(), ports.begin(), ports.end());
}

void Usage::Remove(const model::Resources& requests, const std::vector<model::HostPort>& ports) {
  Count(requests, -1, *this);
  for (const model::HostPort& port : ports) {
    const auto held = std::ranges::find(host_ports, port);
    if (held != host_ports.end()) host_ports.erase(held);
  }
}

void Cluster::SetNode(model::Node node) {
  const auto [entry, added] = nodes_.try_emplace(node.name);
  NodeState& state = entry->second;
  if (!added) Unindex(state);
  if (auto early = awaiting_node_.extract(node.name)) state.load = std::move(early.mapped());
  state.node = std::move(node);
  Index(state);
}

void Cluster::RemoveNode(std::string_view name) {
  const auto found = nodes_.find(name);
  if (found == nodes_.end()) return;
  Unindex(found->second);
  if (Load& load = found->second.load; load.all.pods > 0) {
    awaiting_node_.emplace(name, std::move(load));
  }
  nodes_.erase(found);
}

void Cluster::Index(NodeState& state) {
  by_name_.emplace(state.node.name, &state);
  sizes_.emplace(&state, Size::Of(state.node.allocatable));
  for (const auto& [key, value] : state.node.labels) by_label_[key][value].insert(&state);
}

void Cluster::Unindex(const NodeState& state) {
  by_name_.erase(state.node.name);
  sizes_.erase(&state);
  for (const auto& [key, value] : state.node.labels) {
    Values& values = by_label_[key];
    NodeSet& nodes = values[value];
    nodes.erase(&state);
    if (nodes.empty()) values.erase(value);
    if (values.empty()) by_label_.erase(key);
  }
}

void Cluster::AddPod(const model::BoundPod& pod) {
  Load& load = LoadOf(pod.node);
  load.all.Add(pod.requests, pod.host_ports);
  if (pod.daemon) load.daemons.Add(pod.requests, pod.host_ports);
  if (pod.batch) ++load.batch_pods;
}

void Cluster::RemovePod(const model::BoundPod& pod) {
  Load& load = LoadOf(pod.node);
  load.all.Remove(pod.requests, pod.host_ports);
  if (pod.daemon) load.daemons.Remove(pod.requests, pod.host_ports);
  if (pod.batch) --load.batch_pods;
  if (load.all.pods <= 0) awaiting_node_.erase(pod.node);
}

Load& Cluster::LoadOf(const std::string& node) {
  const auto found = by_name_.find(node);
  return found != by_name_.end() ? found->second->load : awaiting_node_[node];
}

const NodeState* Cluster::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

std::vector<const NodeState*> Cluster::Select(const StringMap& selector) const {
  std::vector<const NodeState*> selected;
  const NodeSet* fewest = nullptr;
  for (const auto& [key, value] : selector) {
    const auto values = by_label_.find(key);
    if (values == by_label_.end() || !values->second.contains(value)) return selected;
    const NodeSet& nodes = values->second.at(value);
    if (fewest == nullptr || nodes.size() < fewest->size()) fewest = &nodes;
  }
  if (fewest == nullptr) {
    for (const auto& [name, state] : nodes_) selected.push_back(&state);
    return selected;
  }
  std::ranges::copy_if(*fewest, std::back_inserter(selected), [&](const NodeState* state) {
    return selector.size() == 1 || std::ranges::includes(state->node.labels, selector);
  });
  return selected;
}

std::unordered_map<const NodeState*, std::string_view> Cluster::ValuesOf(
    std::string_view key) const {
  std::unordered_map<const NodeState*, std::string_view> found;
  const auto values = by_label_.find(key);
  if (values == by_label_.end()) return found;
  found.reserve(nodes_.size());
  for (const auto& [value, nodes] : values->second) {
    for (const NodeState* state : nodes) found.emplace(state, value);
  }
  return found;
}

}  // namespace weir::placement
