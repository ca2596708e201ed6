#include "operator/placement/cluster.h"

#include <algorithm>

namespace weir::placement {

void Usage::Add(const model::BoundPod& pod) {
  ++pods;
  for (const auto& [name, amount] : pod.requests) requests[name] += amount;
  host_ports.insert(host_ports.end(), pod.host_ports.begin(), pod.host_ports.end());
}

void Usage::Remove(const model::BoundPod& pod) {
  --pods;
  for (const auto& [name, amount] : pod.requests) {
    requests[name] -= amount;
    if (requests[name] == 0) requests.erase(name);
  }
  for (const model::HostPort& port : pod.host_ports) {
    const auto held = std::ranges::find(host_ports, port);
    if (held != host_ports.end()) host_ports.erase(held);
  }
}

void Cluster::SetNode(model::Node node) {
  NodeState& state = nodes_[node.name];
  if (auto early = awaiting_node_.extract(node.name)) state.load = std::move(early.mapped());
  state.node = std::move(node);
}

void Cluster::RemoveNode(std::string_view name) {
  const auto found = nodes_.find(name);
  if (found == nodes_.end()) return;
  if (Load& load = found->second.load; load.all.pods > 0) {
    awaiting_node_.emplace(name, std::move(load));
  }
  nodes_.erase(found);
}

void Cluster::AddPod(const model::BoundPod& pod) {
  Load& load = LoadOf(pod.node);
  load.all.Add(pod);
  if (pod.daemon) load.daemons.Add(pod);
  if (pod.batch) ++load.batch_pods;
}

void Cluster::RemovePod(const model::BoundPod& pod) {
  Load& load = LoadOf(pod.node);
  load.all.Remove(pod);
  if (pod.daemon) load.daemons.Remove(pod);
  if (pod.batch) --load.batch_pods;
  if (load.all.pods <= 0) awaiting_node_.erase(pod.node);
}

Load& Cluster::LoadOf(const std::string& node) {
  const auto found = nodes_.find(node);
  return found != nodes_.end() ? found->second.load : awaiting_node_[node];
}

}  // namespace weir::placement
