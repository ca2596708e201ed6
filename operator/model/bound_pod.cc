#include "operator/model/bound_pod.h"

#include <algorithm>

namespace weir::model {
namespace {

bool OwnedBy(JsonView metadata, std::string_view kind) {
  return std::ranges::any_of(metadata["ownerReferences"].Items(),
                             [&](JsonView owner) { return owner["kind"].String() == kind; });
}

bool IsDaemon(JsonView metadata, const PodSpec& spec) {
  return metadata["annotations"]["kubernetes.io/config.mirror"] || OwnedBy(metadata, "DaemonSet") ||
         (metadata["labels"][kPlaceholderLabel] && spec.requests.empty());
}

bool ResizeIsInfeasible(JsonView status) {
  return std::ranges::any_of(status["conditions"].Items(), [](JsonView condition) {
    return condition["type"].String() == "PodResizePending" &&
           condition["reason"].String() == "Infeasible";
  });
}

// While a container is resized in place it holds the larger of its old and new requests, unless
// the kubelet has refused the new ones.
void AllowForResize(JsonView status, PodSpec& spec) {
  const bool infeasible = ResizeIsInfeasible(status);
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (JsonView actual : status[list].Items()) {
      if (!actual["resources"]) continue;
      const auto container =
          std::ranges::find(spec.containers, actual["name"].String(), &Container::name);
      if (container == spec.containers.end() || container->role == Container::Role::kInit) continue;
      Quantities& requests = container->resources.requests;
      if (infeasible) requests.clear();
      RaiseTo(requests, ParseQuantities(actual["resources"]["requests"]));
      RaiseTo(requests, ParseQuantities(actual["allocatedResources"]));
    }
  }
}

}  // namespace

std::optional<BoundPod> ParseBoundPod(JsonView pod) {
  const std::string phase = pod["status"]["phase"].String();
  std::string node = pod["spec"]["nodeName"].String();
  if (node.empty() || phase == "Succeeded" || phase == "Failed") return std::nullopt;

  PodSpec spec = ParsePodSpec(pod["spec"]);
  AllowForResize(pod["status"], spec);
  return BoundPod{
      .node = std::move(node),
      .requests = TotalRequests(spec),
      .host_ports = std::move(spec.host_ports),
      .daemon = IsDaemon(pod["metadata"], spec),
      .batch = OwnedBy(pod["metadata"], "Job"),
  };
}

}  // namespace weir::model
