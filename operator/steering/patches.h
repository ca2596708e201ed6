#pragma once

// What steering writes on pods, Jobs and nodes, as JSON merge patches. Each holds only for the
// version of the object that it was made from.

#include <string>

#include "operator/api/worker_pool.h"
#include "operator/steering/choose.h"
#include "operator/steering/work.h"

namespace weir::steering {

// Pins, tolerates, annotates and removes the gate, all at once.
std::string SteerPatch(const Pod& pod, const Choice& choice);

// Says on a Job or a pod why it waits.
std::string WaitPatch(const std::string& resource_version, const model::Cause& cause);

struct Admission {
  bool gate = false;
  std::string pool;
  const api::Group* group = nullptr;
  StringMap annotations;  // for the Job and its pods
};

std::string AdmitPatch(const Job& job, const Admission& admission);

// Sends a lone pod to a group of its pool. The gate stays, for steering.
std::string AdmitPatch(const Pod& pod, const api::Group& group);

// Suspending a Job takes its pending pods away without using up a retry.
std::string WithdrawPatch(const Job& job, const std::string& refused_node);
std::string ResumePatch(const Job& job);

// Annotations that the node had of its own stay when the mark goes.
std::string NodePatch(JsonView node, const NodeMark& mark);

}  // namespace weir::steering
