#include "operator/model/pod.h"

#include <algorithm>

#include "base/text.h"
#include "operator/model/pod_trouble.h"

namespace weir::model {
namespace {

Pod::Phase ParsePhase(std::string_view phase) {
  if (phase == "Running") return Pod::Phase::kRunning;
  if (phase == "Succeeded") return Pod::Phase::kSucceeded;
  if (phase == "Failed") return Pod::Phase::kFailed;
  return Pod::Phase::kPending;
}

std::optional<Time> RunningSince(JsonView status) {
  const std::vector<JsonView> containers = status["containerStatuses"].Items();
  // Virtual kubelets may report a phase and no containers.
  if (containers.empty() && status["phase"].String() == "Running") {
    return status["startTime"].Timestamp();
  }
  std::optional<Time> latest;
  for (JsonView container : containers) {
    for (const char* state : {"running", "terminated"}) {
      const auto started = container["state"][state]["startedAt"].Timestamp();
      // A container that could not be run is said to have started in 1970.
      if (started > Time()) latest = std::max(latest, started);
    }
  }
  return latest;
}

bool IsAtWork(JsonView pod) {
  auto runs = [](JsonView status) { return static_cast<bool>(status["state"]["running"]); };
  auto is_sidecar = [&](JsonView status) {
    return std::ranges::any_of(pod["spec"]["initContainers"].Items(), [&](JsonView container) {
      return container["name"].String() == status["name"].String() &&
             container["restartPolicy"].String() == "Always";
    });
  };
  return std::ranges::any_of(pod["status"]["containerStatuses"].Items(), runs) ||
         std::ranges::any_of(pod["status"]["initContainerStatuses"].Items(),
                             [&](JsonView status) { return runs(status) && !is_sidecar(status); });
}

}  // namespace

Pod ParsePod(JsonView pod) {
  const JsonView metadata = pod["metadata"];
  const JsonView status = pod["status"];
  Pod parsed{
      .name = metadata["name"].String(),
      .uid = metadata["uid"].String(),
      .node = pod["spec"]["nodeName"].String(),
      .phase = ParsePhase(status["phase"].String()),
      .terminating = static_cast<bool>(metadata["deletionTimestamp"]),
      .created = metadata["creationTimestamp"].Timestamp().value_or(Time()),
      .running_since = RunningSince(status),
      .at_work = IsAtWork(pod),
      .start_failure = FindStartFailure(pod),
      .interruption = FindInterruption(pod),
      .failure = DescribeFailure(pod),
  };
  for (JsonView condition : status["conditions"].Items()) {
    std::string type = condition["type"].String();
    if (condition["status"].String() == "True") {
      parsed.true_conditions.push_back(std::move(type));
    } else if (type == "PodScheduled" && condition["reason"].String() == "Unschedulable") {
      parsed.unschedulable = Truncate(condition["message"].String(), 2048);
    }
  }
  parsed.true_conditions.shrink_to_fit();
  for (JsonView gate : pod["spec"]["schedulingGates"].Items()) {
    parsed.gates.push_back(gate["name"].String());
  }
  return parsed;
}

}  // namespace weir::model
