#pragma once

// The next step that takes one group towards the size that the packing calls for.

#include "operator/pools/packing.h"

namespace weir::pools {

struct Resizing {
  Order order;
  int starting = 0;  // once the order is carried out
  int placeholders = 0;
  std::vector<std::string> to_vacate;  // draining nodes that still have work
  std::optional<Time> reconsider_at;
};

// With `pressed`, other work needs the share of the limits that idle nodes hold, so they go at
// once.
Resizing Resize(const Snapshot& snapshot, const Stock& stock, const std::vector<Bin>& bins,
                bool pressed, Memory& memory);

}  // namespace weir::pools
