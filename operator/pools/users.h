#pragma once

// Each claim against each group's shape, and the nodes that are held whatever the demand.

#include <vector>

#include "operator/placement/fit.h"
#include "operator/pools/inventory.h"

namespace weir::pools {

struct User {
  struct Fit {
    model::PodSpec pod;        // for the group's live nodes
    int per_node = 0;          // pods that a new node would take
    bool possible = false;     // the limits allow as many of those as one Job needs
    bool may_wait = false;     // for a node of this group that is not there yet
    std::optional<int> quota;  // further executions that its share has room for
  };

  const Claim* claim = nullptr;
  model::PodSpec size;    // only what the pod takes up, for nodes that are not there yet
  std::vector<Fit> fits;  // one for each group
  // It has had nothing for provisioningTimeout, so its next execution goes before any priority.
  bool overdue = false;
};

std::vector<User> MeetUsers(const Snapshot& snapshot, const std::vector<Stock>& stocks);

// What keeps the pod off a node that has yet to start. The labels that Kubernetes itself gives
// every node are taken to suit until a live node shows otherwise.
placement::Verdict JudgeShape(const model::PodSpec& pod, const Stock& stock);

// Spreads minNodes, the pool's targets and the users' shares over the groups, within the limits.
// It sets floors, ceilings and quotas, and picks the members that are in excess.
void SetFloors(const Snapshot& snapshot, std::vector<Stock>& stocks, std::vector<User>& users);

}  // namespace weir::pools
