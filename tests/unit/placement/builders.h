#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "operator/placement/diagnose.h"

namespace weir::placement {

inline constexpr int64_t kGi = int64_t{1} << 30;

inline model::Node MakeNode(std::string name, int64_t millis = 4000, int64_t bytes = 16 * kGi,
                            StringMap labels = {}, std::vector<model::Taint> taints = {}) {
  return {.name = std::move(name),
          .labels = std::move(labels),
          .taints = std::move(taints),
          .allocatable = {{"cpu", millis}, {"memory", bytes}, {"pods", 110}}};
}

inline model::Container MakeContainer(std::string name, const model::Resources& requests) {
  model::Container container{.name = std::move(name)};
  for (const auto& [resource, amount] : requests) {
    container.resources.requests[resource] = model::ToQuantity(resource, amount);
  }
  return container;
}

inline model::PodSpec MakePod(const model::Resources& requests = {}, StringMap selector = {}) {
  return {.node_selector = std::move(selector),
          .requests = requests,
          .containers = {MakeContainer("worker", requests)}};
}

inline Cluster MakeCluster(const std::vector<model::Node>& nodes,
                           const std::vector<model::BoundPod>& pods = {}) {
  Cluster cluster;
  for (const model::Node& node : nodes) cluster.SetNode(node);
  for (const model::BoundPod& pod : pods) cluster.AddPod(pod);
  return cluster;
}

}  // namespace weir::placement
