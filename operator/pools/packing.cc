#include "operator/pools/packing.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "operator/pools/stable_sort.h"

namespace weir::pools {
namespace {

using Kind = Bin::Kind;
using Stage = Member::Stage;

// Bounds the work of one decision. The rest get their turn once these have their Jobs.
constexpr int kMostServedAtOnce = 5000;
constexpr int64_t kOverdue = int64_t{1} << 40;  // above any pod's priority
constexpr Duration kTimeToBeRemoved = 2min;

// A node whose order was cancelled may join all the same, only to be removed. The scheduler cannot
// be kept off it, so the whole group waits.
bool MayLoseNewcomer(const Stock& stock, Time now) {
  return stock.overfull() && std::ranges::any_of(stock.members, [&](const Member& member) {
           return member.stage == Stage::kInService &&
                  now < member.state->node.created + kTimeToBeRemoved;
         });
}

Bin MakeBin(Kind kind, const placement::NodeState& node, const Member* member,
            bool for_floor = false) {
  return {.kind = kind,
          .member = member,
          .empty = &node,
          .free = placement::Size::Of(node.node.allocatable) - node.load.all.size,
          .for_floor = for_floor};
}

// Rules out most bins without a look at their nodes.
bool Exceeds(placement::Size asked, placement::Size free) {
  return asked.millicores > std::max<int64_t>(free.millicores, 0) ||
         asked.bytes > std::max<int64_t>(free.bytes, 0);
}

}  // namespace

Packing::Packing(const Snapshot& snapshot, const std::vector<Stock>& stocks,
                 const std::vector<User>& users)
    : stocks_(&stocks),
      users_(&users),
      preference_(ByPreference(stocks)),
      budget_(snapshot.spec, stocks),
      slots_(snapshot.spec.max_executions.value_or(std::numeric_limits<int>::max())),
      bins_(stocks.size()) {
  const size_t groups = stocks.size();
  for (size_t g = 0; g < groups; ++g) {
    AddMembers(g, snapshot.now);
    AddNodes(g, stocks[g].floor - stocks[g].kept - stocks[g].starting, /*for_floor=*/true);
  }
  for (const User& user : users) {
    slots_ = std::max(slots_ - user.claim->executions(), 0);
    outcomes_.push_back({.granted = std::vector<int>(groups),
                         .deferred = std::vector<int>(groups),
                         .awaiting = std::vector<bool>(groups),
                         .stranded = std::vector<bool>(groups),
                         .cursors = std::vector<size_t>(groups),
                         .left = user.claim->waiting});
  }
  std::vector<size_t> largest_first(users.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  for (size_t g = 0; g < groups; ++g) {
    StableSort(largest_first, [&](size_t u) { return users[u].fits[g].per_node; });
    for (const size_t u : largest_first) {
      auto has = users[u].claim->groups.find(stocks[g].spec->name);
      if (has != users[u].claim->groups.end()) LayOutUnbound(u, g, has->second.unbound);
    }
  }
}

void Packing::AddMembers(size_t group, Time now) {
  const Stock& stock = (*stocks_)[group];
  const bool paused = MayLoseNewcomer(stock, now);
  std::vector<Bin>& bins = bins_[group];
  for (const Member& member : stock.members) {
    if (member.excess || member.stage == Stage::kWithheld || member.stage == Stage::kReleased)
      continue;
    const bool live = member.stage == Stage::kInService && !paused;
    bins.push_back(MakeBin(live ? Kind::kLive : Kind::kComing,
                           member.stage == Stage::kInService ? *member.state : stock.shape,
                           &member));
  }
  // The fullest first, so that the others may fall idle.
  StableSort(bins, [](const Bin& bin) { return std::pair(bin.kind, -bin.member->work()); });
  for (int i = 0; i < std::min(stock.starting, stock.ceiling - stock.kept); ++i) {
    bins.push_back(MakeBin(Kind::kComing, stock.shape, nullptr, stock.kept + i < stock.floor));
  }
}

void Packing::AddNodes(size_t group, int count, bool for_floor) {
  count = std::min(count, budget_.Room(group));
  if (count <= 0) return;
  budget_.Take(group, count);
  bins_[group].insert(bins_[group].end(), count,
                      MakeBin(Kind::kNew, (*stocks_)[group].shape, nullptr, for_floor));
}

void Packing::LayOutUnbound(size_t user, size_t group, int pods) {
  Outcome& outcome = outcomes_[user];
  for (int i = 0; i < std::min(pods, kMostServedAtOnce); ++i) {
    if (Put(user, group, 1, Kind::kLive)) continue;
    outcome.stranded[group] = true;
    if ((*users_)[user].fits[group].per_node == 0) return;
    if (!Put(user, group, 1, Kind::kNew)) {
      AddNodes(group, 1);
      if (!Put(user, group, 1, Kind::kNew)) return;
    }
    outcome.awaiting[group] = true;
  }
}

int64_t Packing::Standing(size_t user) const {
  const User& who = (*users_)[user];
  return who.overdue && outcomes_[user].served == 0 ? kOverdue : who.claim->pod.priority;
}

bool Packing::WithinQuota(size_t user, size_t group) const {
  const std::optional<int>& quota = (*users_)[user].fits[group].quota;
  return !quota || outcomes_[user].granted[group] + outcomes_[user].deferred[group] < *quota;
}

int64_t Packing::Copies(size_t user, size_t group, const Bin& bin) const {
  const User& who = (*users_)[user];
  const bool imagined = bin.empty == &(*stocks_)[group].shape;
  if (Standing(user) < bin.closed_below || (imagined && who.fits[group].per_node == 0)) return 0;
  return placement::CountCopies(imagined ? who.size : who.fits[group].pod, bin.empty->node,
                                bin.filled ? *bin.filled : bin.empty->load.all);
}

// All of the pods, or none.
bool Packing::Put(size_t user, size_t group, int pods, Kind latest) {
  std::vector<Bin>& bins = bins_[group];
  size_t& cursor = outcomes_[user].cursors[group];
  std::vector<std::pair<Bin*, int64_t>> shares;
  const model::PodSpec& size = (*users_)[user].size;
  const auto asked = placement::Size::Of(size.requests);
  int64_t left = pods;
  for (size_t b = cursor; b < bins.size() && bins[b].kind <= latest && left > 0; ++b) {
    const int64_t copies =
        Exceeds(asked, bins[b].free) ? 0 : std::min(Copies(user, group, bins[b]), left);
    if (copies == 0 && b == cursor) ++cursor;
    if (copies > 0) shares.emplace_back(&bins[b], copies);
    left -= copies;
  }
  if (left > 0) return false;
  for (const auto& [bin, copies] : shares) {
    if (!bin->filled) bin->filled = bin->empty->load.all;
    for (int64_t i = 0; i < copies; ++i) {
      bin->filled->Add(size.requests, size.host_ports);
      bin->free = bin->free - asked;
    }
  }
  return true;
}

bool Packing::ServeOne(size_t user) {
  const User& who = (*users_)[user];
  Outcome& outcome = outcomes_[user];
  for (const Kind latest : {Kind::kLive, Kind::kComing, Kind::kNew}) {
    const bool live = latest == Kind::kLive;
    for (size_t turn = 0; turn < preference_.size(); ++turn) {
      const size_t g = who.claim->in_group_order ? turn : preference_[turn];
      if (!WithinQuota(user, g) || (!live && !who.fits[g].may_wait)) continue;
      if (!Put(user, g, who.claim->pods_per_job, latest)) continue;
      ++(live || (*stocks_)[g].provider == nullptr ? outcome.granted : outcome.deferred)[g];
      if (!live) outcome.awaiting[g] = true;
      ++outcome.served;
      --outcome.left;
      --slots_;
      return true;
    }
  }
  return false;
}

void Packing::Serve(bool hold_room) {
  auto turn = [&](size_t u) {
    const Claim& claim = *(*users_)[u].claim;
    return std::tuple(-Standing(u), claim.executions() + outcomes_[u].served, claim.waiting_since,
                      u);
  };
  std::set<decltype(turn(0))> line;
  for (size_t u = 0; u < outcomes_.size(); ++u) {
    if (outcomes_[u].left > 0) line.insert(turn(u));
  }
  for (int served = 0; !line.empty() && slots_ > 0; ++served) {
    const size_t u = std::get<3>(line.extract(line.begin()).value());
    if (served >= kMostServedAtOnce) {
      outcomes_[u].left = 0;
    } else if (!ServeOne(u)) {
      if (hold_room) HoldRoom(u);
    } else if (outcomes_[u].left > 0) {
      line.insert(turn(u));
    }
  }
}

// Small pods would otherwise take each scrap of room as it came free, and a large one never start.
// Equals are kept out only for a user that has nothing.
void Packing::HoldRoom(size_t user) {
  const User& who = (*users_)[user];
  const bool has_nothing = who.claim->executions() + outcomes_[user].served == 0;
  const int64_t bar = Standing(user) + (has_nothing ? 1 : 0);
  for (const size_t g : preference_) {
    const User::Fit& fit = who.fits[g];
    if (fit.per_node == 0 || !WithinQuota(user, g)) continue;
    std::vector<Bin*> suitable;
    for (Bin& bin : bins_[g]) {
      if (bin.kind == Kind::kLive && bin.member->will_empty() &&
          placement::Judge(fit.pod, *bin.empty).outcome != placement::Outcome::kNever) {
        suitable.push_back(&bin);
      }
    }
    const int needed = (who.claim->pods_per_job - 1) / fit.per_node + 1;
    if (std::ssize(suitable) < needed) continue;
    // The scheduler may still put pods on those nodes. Only a group that gets none is sure to
    // empty.
    if (Standing(user) == kOverdue) {
      for (Bin& bin : bins_[g]) bin.closed_below = bar;
      return;
    }
    StableSort(suitable, [](const Bin* bin) { return bin->member->work(); });
    for (int i = 0; i < needed; ++i) {
      suitable[i]->closed_below = std::max(suitable[i]->closed_below, bar);
    }
    return;
  }
  if (Standing(user) == kOverdue) HoldLimits(user);
}

// Nodes of other shapes have used up the limits. They are left to empty, if that would help.
void Packing::HoldLimits(size_t user) {
  const User& who = (*users_)[user];
  Budget freed = budget_;
  std::vector<Bin*> to_close;
  for (size_t g = 0; g < bins_.size(); ++g) {
    const Stock& stock = (*stocks_)[g];
    if (stock.provider == nullptr || who.fits[g].may_wait) continue;
    int spare = static_cast<int>(bins_[g].size()) - stock.floor;
    for (auto bin = bins_[g].rbegin(); bin != bins_[g].rend() && spare > 0; ++bin) {
      if (bin->member != nullptr && !bin->member->will_empty()) continue;
      to_close.push_back(&*bin);
      freed.Take(g, -1);
      --spare;
    }
  }
  for (size_t g = 0; g < bins_.size(); ++g) {
    const int64_t pods = int64_t{freed.Room(g)} * who.fits[g].per_node;
    if (!who.fits[g].may_wait || !WithinQuota(user, g) || pods < who.claim->pods_per_job) continue;
    for (Bin* bin : to_close) bin->closed_below = kOverdue + 1;
    return;
  }
}

}  // namespace weir::pools
