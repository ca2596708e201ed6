#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "operator/model/pod_spec.h"
#include "operator/model/resources.h"

namespace weir::model {

// What anybody's pod takes of its node. One is kept for every pod in the cluster.
struct BoundPod {
  std::string node;
  Resources requests;
  std::vector<HostPort> host_ports;
  bool daemon = false;  // a DaemonSet's or a static pod: even an idle node has it

  bool operator==(const BoundPod&) const = default;
};

// Empty unless the pod is bound and has neither succeeded nor failed.
std::optional<BoundPod> ParseBoundPod(JsonView pod);

}  // namespace weir::model
