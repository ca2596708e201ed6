#pragma once

// Which nodes to add.

#include "operator/pools/packing.h"

namespace weir::pools {

// Serves the users, with the new nodes that the pool's strategy picks and its limits allow.
Packing Pack(const Snapshot& snapshot, const std::vector<Stock>& stocks,
             const std::vector<User>& users);

}  // namespace weir::pools
