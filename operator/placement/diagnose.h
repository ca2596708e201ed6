#pragma once

// Whether a pod has a node to go to, and if not, what to tell its owner.

#include <optional>
#include <string>
#include <vector>

#include "operator/model/node.h"
#include "operator/model/pod_spec.h"
#include "operator/model/reason.h"
#include "operator/placement/cluster.h"

namespace weir::placement {

// One verdict for nodes that are alike in how they treat the pod.
struct GroupVerdict {
  int count = 0;
  std::vector<std::string> examples;  // the first few names
  std::string verdict;                // "Fits", "Full" or "Never"
  std::string message;
};

// What others have said about one of the pods that are pending.
struct Testimony {
  std::string scheduler;     // the PodScheduled=False message
  std::string provisioning;  // a node autoscaler is adding a node: its words
  std::string refusal;       // a node autoscaler will not or could not: its words
};

struct Question {
  model::PodSpec pod;  // as admission leaves it
  int unbound = 0;     // pods like it that exist, or soon will, and have no node yet
  int wanted = 0;      // further pods like it that wait to be created
  Testimony testimony;
};

struct Diagnosis {
  int room = 0;  // how many of the wanted pods fit now, after the unbound ones
  // NoNodeFits, NodesFull or NodeProvisioning, when some of the pods have nowhere to go.
  std::optional<model::Cause> blocker;
  std::vector<GroupVerdict> groups;  // bounded in number and size
};

// `cluster` is null where nodes cannot be listed; the testimony is then all there is, and
// room is 0.
Diagnosis Diagnose(const Question& question, const Cluster* cluster);

}  // namespace weir::placement
