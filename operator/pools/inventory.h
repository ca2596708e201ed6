#pragma once

// What a pool has, and what its limits leave.

#include <cstdint>
#include <string>
#include <vector>

#include "operator/pools/plan.h"

namespace weir::pools {

struct Member {
  enum class Stage {
    kInService,
    kJoining,   // new, and not ready yet
    kWithheld,  // cordoned by someone else, and left alone
    kDraining,  // cordoned by the pool, which may still take that back
    kReleased,
  };

  const placement::NodeState* state = nullptr;
  Memory::Node* memory = nullptr;
  Stage stage = Stage::kInService;
  bool excess = false;  // above the group's ceiling, so it gets no more work

  const std::string& name() const { return state->node.name; }
  int work() const { return state->load.all.pods - state->load.daemons.pods; }
  bool will_empty() const { return work() == state->load.batch_pods; }
};

// One group as it stands.
struct Stock {
  const api::Group* spec = nullptr;
  const Provider* provider = nullptr;  // null where the nodes are not Weir's to add or remove
  api::GroupMemory* memory = nullptr;
  std::vector<Member> members;
  placement::NodeState shape;  // a node that has yet to start

  int kept = 0;      // members that have not been released
  int starting = 0;  // asked of the provider, and not among the members
  int counted = 0;   // against limits
  int floor = 0;     // to be kept whatever the demand
  int promised = 0;  // of the floor, to targets and shares
  int ceiling = 0;
  bool avoided = false;  // it has lately failed to deliver

  int rank = 0;  // the strategy tries lower ranks first, and weighs equal ones by cost
  double cost = 0;

  int Count(Member::Stage stage) const;
  // The provider is about to remove nodes, and has not been told which.
  bool overfull() const { return provider != nullptr && kept > provider->replicas; }
  // A count that was raised now might only cancel the removal that is under way.
  bool shrinking() const { return overfull() || kept < std::ssize(members); }
};

// One for each group, in the order of the spec. It notes arrivals, losses and idle times in
// `memory`, into which the result points.
std::vector<Stock> TakeStock(const Snapshot& snapshot, Memory& memory);

// Indexes, the group that the strategy likes best first.
std::vector<size_t> ByPreference(const std::vector<Stock>& stocks);

// How many more nodes spec.limits and each group's ceiling allow.
class Budget {
 public:
  // For a pool with no nodes at all.
  explicit Budget(const api::WorkerPool& spec);
  Budget(const api::WorkerPool& spec, const std::vector<Stock>& stocks);

  int Room(size_t group) const;
  // A negative count gives nodes back.
  void Take(size_t group, int nodes);
  // The resource in spec.limits that leaves no room for a node of the group, or empty.
  std::string_view Exhausted(size_t group) const;
  const model::Resources& left() const { return left_; }

 private:
  const api::WorkerPool* spec_;
  model::Resources left_;
  std::vector<int> nodes_left_;
};

}  // namespace weir::pools
