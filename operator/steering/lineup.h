#pragma once

// The nodes that some work may use, best first.

#include <algorithm>
#include <string_view>
#include <vector>

#include "operator/api/wishes.h"
#include "operator/steering/holdings.h"

namespace weir::steering {

// All that decides a lineup. Pods of any size and with any selector may share one.
struct Access {
  api::Wishes wishes;
  std::vector<const Holding*> entered;
  std::vector<const Holding*> avoided;  // their nodes must be left to them

  bool operator==(const Access&) const = default;
};

struct Candidate {
  const placement::NodeState* state = nullptr;
  const Holding* holding = nullptr;  // null for an ordinary node
  placement::Size size;
  placement::Size free;  // at most

  // Rules out most nodes without a look at them. A node may be overcommitted in what is not asked.
  bool MayTake(placement::Size asked) const {
    return asked.millicores <= std::max<int64_t>(free.millicores, 0) &&
           asked.bytes <= std::max<int64_t>(free.bytes, 0);
  }
};

bool IsOrderKey(std::string_view key);

// Every node, by name.
std::vector<Candidate> Muster(const placement::Cluster& cluster);

// Those of `everyone` that the work may use: its reservations' first, then by its order.
std::vector<Candidate> LineUp(const std::vector<Candidate>& everyone, const Access& access,
                              const placement::Cluster& cluster);

}  // namespace weir::steering
