#include "operator/model/node.h"

namespace weir::model {

Node ParseNode(JsonView node) {
  Node parsed{
      .name = node["metadata"]["name"].String(),
      .labels = node["metadata"]["labels"].Map(),
      .cordoned = node["spec"]["unschedulable"].Bool().value_or(false),
      .allocatable = ToResources(ParseQuantities(node["status"]["allocatable"])),
      .capacity = ToResources(ParseQuantities(node["status"]["capacity"])),
      .created = node["metadata"]["creationTimestamp"].Timestamp().value_or(Time()),
      .drained_by = node["metadata"]["annotations"][kDrainingAnnotation].String(),
      .released_by = node["metadata"]["annotations"][kReleasedAnnotation].String(),
      .reserved_by = node["metadata"]["annotations"][kReservedAnnotation].String(),
  };
  for (JsonView taint : node["spec"]["taints"].Items()) {
    std::string effect = taint["effect"].String();
    if (effect != "NoSchedule" && effect != "NoExecute") continue;
    parsed.taints.push_back({taint["key"].String(), taint["value"].String(), std::move(effect)});
  }
  return parsed;
}

std::string FormatTaint(const Taint& taint) {
  return fmt::format("{}{}{}:{}", taint.key, taint.value.empty() ? "" : "=", taint.value,
                     taint.effect);
}

}  // namespace weir::model
