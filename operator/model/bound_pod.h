#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "operator/model/pod_spec.h"
#include "operator/model/resources.h"

namespace weir::model {

// On the pods that make a node autoscaler keep a pool's nodes. They ask for nothing.
inline constexpr std::string_view kPlaceholderLabel = "weir.dev/placeholder";

// What anybody's pod takes of its node. One is kept for every pod in the cluster.
struct BoundPod {
  std::string node;
  Resources requests;
  std::vector<HostPort> host_ports;
  bool daemon = false;  // a DaemonSet's, static or placeholder pod: even an idle node has it
  bool batch = false;   // a Job's, so it will end

  bool operator==(const BoundPod&) const = default;
};

// Empty unless the pod is bound and has neither succeeded nor failed.
std::optional<BoundPod> ParseBoundPod(JsonView pod);

}  // namespace weir::model
