#pragma once

// A cluster as the operator holds it.

#include <cstdint>
#include <utility>

#include "operator/decision/watched.h"
#include "operator/kube/cache.h"
#include "operator/placement/cluster.h"
#include "tests/bench/objects.h"

namespace weir::bench {

// What a kube::Cache holds, without the watch that fills it.
template <class T>
struct Cached {
  const T& Add(JsonView object, T value) {
    kube::Key key{object["metadata"]["namespace"].String(), object["metadata"]["name"].String()};
    return entries.emplace(std::move(key), typename kube::Cache<T>::Entry{0, std::move(value)})
        .first->second.value;
  }

  kube::Cache<T>::Entries entries;
};

struct Scene {
  Cached<model::Node> nodes;
  Cached<decision::OtherPod> pods;
  placement::Cluster cluster;
  double node_bytes = 0;
  double pod_bytes = 0;
};

// Thirty pods for each node, five of them DaemonSets'. The others go to any node that has room,
// which fills most of the small nodes and part of the large ones. Each size is made once.
Scene& SceneOf(int64_t nodes);

}  // namespace weir::bench
