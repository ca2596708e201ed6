#pragma once

// Lays pods out on the nodes that a pool has, awaits and might add, in the order of their turn.

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "operator/pools/users.h"

namespace weir::pools {

// Room on one node.
struct Bin {
  // The sooner to be had, the sooner it is filled.
  enum class Kind { kLive, kComing, kNew };

  Kind kind = Kind::kLive;
  const Member* member = nullptr;  // null for a node that is not there yet
  const placement::NodeState* empty = nullptr;
  std::optional<placement::Usage> filled;  // once it has been given a pod
  placement::Size free;
  bool for_floor = false;
  // It is being left to empty for someone, and takes no pod of a lower standing.
  int64_t closed_below = std::numeric_limits<int64_t>::min();

  bool wanted() const { return filled || for_floor; }
};

// How one user has fared. Each vector has an entry for each group.
struct Outcome {
  std::vector<int> granted;
  std::vector<int> deferred;    // executions that get their Job when their node is there
  std::vector<bool> awaiting;   // pods or executions that are laid out on a node to come
  std::vector<bool> stranded;   // existing pods that have no live node
  std::vector<size_t> cursors;  // bins before it are known to be of no use
  int served = 0;
  int left = 0;
};

// A value: copy it to try something out.
class Packing {
 public:
  // Adds nodes up to the floors, and lays out the pods that exist and have no node.
  Packing(const Snapshot& snapshot, const std::vector<Stock>& stocks,
          const std::vector<User>& users);

  // As far as the budget goes.
  void AddNodes(size_t group, int count, bool for_floor = false);
  // Gives out room one execution at a time: by priority, then to whoever has fewest, then to
  // whoever has waited longest. With `hold_room`, one that finds none keeps those behind it from
  // taking the room that it waits for.
  void Serve(bool hold_room);

  const std::vector<Bin>& bins(size_t group) const { return bins_[group]; }
  const Outcome& outcome(size_t user) const { return outcomes_[user]; }
  const Budget& budget() const { return budget_; }
  int slots() const { return slots_; }  // what is left of maxExecutions
  bool WithinQuota(size_t user, size_t group) const;

 private:
  void AddMembers(size_t group, Time now);
  void LayOutUnbound(size_t user, size_t group, int pods);
  int64_t Standing(size_t user) const;
  int64_t Copies(size_t user, size_t group, const Bin& bin) const;
  bool Put(size_t user, size_t group, int pods, Bin::Kind latest);
  bool ServeOne(size_t user);
  void HoldRoom(size_t user);
  void HoldLimits(size_t user);

  const std::vector<Stock>* stocks_;
  const std::vector<User>* users_;
  std::vector<size_t> preference_;
  Budget budget_;
  int slots_;
  std::vector<std::vector<Bin>> bins_;
  std::vector<Outcome> outcomes_;
};

}  // namespace weir::pools
