#pragma once

// All that the operator keeps of each Job and pod that it watches.

#include <memory>
#include <optional>
#include <string>

#include "operator/executions/execution.h"
#include "operator/model/bound_pod.h"
#include "operator/steering/work.h"

namespace weir::decision {

// An execution's Job.
struct WatchedJob {
  std::string scaled_job;
  std::string revision;
  executions::Berth berth;
  model::Job job;
  std::shared_ptr<const steering::Job> steered;
};

// An execution's pod.
struct WatchedPod {
  std::string scaled_job;
  std::string job;
  model::Pod pod;
  std::optional<model::BoundPod> bound;
  std::shared_ptr<const steering::Pod> steered;

  bool operator==(const WatchedPod&) const = default;
};

// Anybody else's pod.
struct OtherPod {
  std::optional<model::BoundPod> bound;
  std::shared_ptr<const steering::Pod> steered;

  bool operator==(const OtherPod&) const = default;
};

WatchedJob ProjectJob(JsonView object);
WatchedPod ProjectPod(JsonView object);
// Empty for an execution's pod, and for one that neither takes room nor is steered.
std::optional<OtherPod> ProjectOtherPod(const std::string& watch_namespace, JsonView pod);

}  // namespace weir::decision
