#pragma once

// Tells Cluster API which Machines a lower count is meant to remove.

#include <string>
#include <vector>

#include "operator/api/worker_pool.h"
#include "operator/kube/client.h"

namespace weir::controllers {

bool HasMachines(const api::ScaleTarget& target);

struct Removal {
  std::vector<kube::Request> marks;  // to be sent before the count is lowered
  int replicas = 0;                  // the lowest count that takes only marked Machines
};

// Picks the Machines of `nodes`, and as many without a node as it takes to come down to `replicas`.
// It fails where Cluster API might take another Machine instead.
Task<Result<Removal>> PlanRemoval(kube::Client& client, const api::ScaleTarget& target,
                                  std::string selector, const std::vector<std::string>& nodes,
                                  int replicas);

}  // namespace weir::controllers
