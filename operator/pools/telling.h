#pragma once

// A decision in words and figures: for each user, and for the pool's status.

#include "operator/pools/resize.h"

namespace weir::pools {

struct Decision {
  const Snapshot& snapshot;
  const std::vector<Stock>& stocks;
  const std::vector<User>& users;
  const Packing& packing;
  const std::vector<Resizing>& resizings;
};

// Why the user's executions wait, the cause to remove first at the front.
std::vector<model::Cause> Blockers(const Decision& decision, size_t user);

api::PoolStatus Summarise(const Decision& decision, const std::vector<Grant>& grants);

// "2 nodes starting for 35s so far", with whatever is holding them up.
std::string DescribeWait(const Decision& decision, size_t group);

}  // namespace weir::pools
