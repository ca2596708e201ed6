#include "operator/pools/resize.h"

#include <algorithm>
#include <set>

#include "operator/pools/stable_sort.h"

namespace weir::pools {
namespace {

using Stage = Member::Stage;

// The scheduler may have chosen a node just before it was cordoned.
constexpr Duration kTimeToBind = 2s;

class Resizer {
 public:
  Resizer(const Snapshot& snapshot, const Stock& stock, const std::vector<Bin>& bins, bool pressed)
      : stock_(stock),
        now_(snapshot.now),
        patience_(pressed || snapshot.targets ? 0s : snapshot.spec.scale_down_after) {
    for (const Bin& bin : bins) {
      if (!bin.wanted()) continue;
      if (bin.member != nullptr) {
        in_demand_.insert(bin.member);
      } else {
        ++(bin.kind == Bin::Kind::kNew ? new_ : awaited_);
      }
    }
  }

  Resizing Run(Memory& memory) {
    if (stock_.provider == nullptr) {
      HoldWithPlaceholders();
      return result_;
    }
    result_.starting = stock_.starting;
    if (awaited_ == stock_.starting) memory.unwanted_since.erase(stock_.spec->name);
    const bool growing = new_ > 0 && !stock_.shrinking();
    if (growing) result_.starting += new_;
    if (stock_.provider->busy) return result_;
    const std::vector<const Member*> leaving = Leaving();
    SetCordons(leaving);
    if (growing) {
      result_.order.replicas = stock_.provider->replicas + new_;
    } else if (!Release(leaving) && awaited_ < stock_.starting) {
      Cancel(memory.unwanted_since.try_emplace(stock_.spec->name, now_).first->second);
    }
    return result_;
  }

 private:
  bool Reached(Time time) {
    if (now_ < time) result_.reconsider_at = std::min(time, result_.reconsider_at.value_or(time));
    return now_ >= time;
  }

  // Each needs a node of its own, so one more than there are usable nodes would add a node.
  void HoldWithPlaceholders() {
    result_.starting = new_;
    result_.placeholders =
        std::min(stock_.floor, stock_.kept - stock_.Count(Stage::kWithheld) + new_);
  }

  // The members that should be cordoned, those that already are first.
  std::vector<const Member*> Leaving() {
    std::vector<const Member*> leaving;
    for (const Member& member : stock_.members) {
      if (member.stage == Stage::kReleased || member.stage == Stage::kWithheld) continue;
      if (!member.state->node.reserved_by.empty()) continue;
      const bool unused = member.work() == 0 && !in_demand_.contains(&member);
      if ((member.excess && (unused || stock_.provider->names_nodes)) ||
          (unused &&
           (member.stage == Stage::kDraining || Reached(member.memory->idle_since + patience_)))) {
        leaving.push_back(&member);
      }
    }
    StableSort(leaving, [](const Member* member) {
      return std::pair(!member->excess, member->stage != Stage::kDraining);
    });
    const int spare = std::max(stock_.kept - stock_.floor, 0);
    if (stock_.provider->names_nodes) {
      leaving.resize(std::min<size_t>(leaving.size(), spare));
    } else if (spare == 0 || std::ssize(leaving) < stock_.kept || awaited_ + new_ > 0) {
      leaving.clear();  // the provider could take any of them
    }
    return leaving;
  }

  void SetCordons(const std::vector<const Member*>& leaving) {
    const std::set<const Member*> to_leave(leaving.begin(), leaving.end());
    for (const Member& member : stock_.members) {
      const model::Node& node = member.state->node;
      if (to_leave.contains(&member) || member.stage == Stage::kReleased) {
        if (!node.cordoned) result_.order.cordon.push_back(node.name);
        if (node.cordoned && member.work() > 0) result_.to_vacate.push_back(node.name);
      } else if (member.stage == Stage::kDraining && !stock_.overfull()) {
        result_.order.uncordon.push_back(node.name);
      }
    }
  }

  bool Empty(const Member& member) {
    return member.memory->cordoned_since && member.work() == 0 &&
           Reached(*member.memory->cordoned_since + kTimeToBind);
  }

  // The new count is absolute, so repeating this after a crash removes nothing more.
  bool Release(const std::vector<const Member*>& leaving) {
    std::vector<std::string> nodes;
    for (const Member* member : leaving) {
      if (Empty(*member)) nodes.push_back(member->name());
    }
    int replicas = stock_.kept - static_cast<int>(nodes.size());
    if (!stock_.provider->names_nodes) {
      if (replicas > 0) return false;
      replicas = stock_.floor;
    } else if (awaited_ > 0) {
      return false;
    }
    for (const Member& member : stock_.members) {
      if (member.stage != Stage::kReleased) continue;
      if (!Empty(member)) return false;
      nodes.push_back(member.name());
    }
    if (nodes.empty() || replicas >= stock_.provider->replicas) return false;
    result_.order.release = std::move(nodes);
    result_.order.replicas = replicas;
    result_.starting = 0;
    return true;
  }

  // Nodes on order that nothing waits for any more.
  void Cancel(Time unwanted_since) {
    if (!stock_.provider->names_nodes && stock_.kept > 0) return;
    if (!stock_.avoided && !Reached(unwanted_since + patience_)) return;
    result_.starting = awaited_;
    result_.order.replicas = stock_.kept + awaited_;
  }

  const Stock& stock_;
  Time now_;
  Duration patience_;
  std::set<const Member*> in_demand_;
  int awaited_ = 0;  // of the starting nodes
  int new_ = 0;
  Resizing result_;
};

}  // namespace

Resizing Resize(const Snapshot& snapshot, const Stock& stock, const std::vector<Bin>& bins,
                bool pressed, Memory& memory) {
  return Resizer(snapshot, stock, bins, pressed).Run(memory);
}

}  // namespace weir::pools
