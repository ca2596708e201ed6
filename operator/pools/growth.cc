#include "operator/pools/growth.h"

#include <algorithm>
#include <numeric>

#include "operator/pools/stable_sort.h"

namespace weir::pools {
namespace {

// The search is exhaustive for a few groups and tens of nodes. Past this it keeps the best so far.
constexpr int kMostSteps = 3000;
constexpr int64_t kMostPods = 5000;

// Pods of one user that have no room yet.
struct Need {
  const User* user = nullptr;
  std::vector<bool> groups;  // that it may have nodes from
  int64_t pods = 0;
  bool first = false;  // nobody is before it in line
};

// Looks for the nodes that take the most pods, and among those for the cheapest.
class Search {
 public:
  Search(const std::vector<Stock>& stocks, const std::vector<Need>& needs, const Budget& budget,
         std::vector<size_t> groups)
      : stocks_(stocks),
        needs_(needs),
        groups_(std::move(groups)),
        best_{.budget = budget, .nodes = std::vector<int>(stocks.size())} {
    for (const Need& need : needs) best_.pods.push_back(need.pods);
    const Choice none = best_;
    // The best value first, so that the first answer is already a good one.
    std::vector<double> value(stocks.size());
    for (const size_t g : groups_) {
      Choice one = none;
      value[g] = stocks[g].cost / (static_cast<double>(AddNode(g, one)) + 1e-9);
    }
    StableSort(groups_, [&](size_t g) { return value[g]; });
    Extend(0, none);
  }

  const std::vector<int>& nodes() const { return best_.nodes; }

 private:
  struct Choice {
    Budget budget;
    std::vector<int> nodes;
    std::vector<int64_t> pods;  // left, for each need
    double cost = 0;
  };

  // Gives how many pods the node takes.
  int64_t AddNode(size_t group, Choice& choice) {
    if (choice.budget.Room(group) == 0) return 0;
    ++steps_;
    const model::Node& node = stocks_[group].shape.node;
    placement::Usage usage;
    for (size_t n = 0; n < needs_.size(); ++n) {
      if (!needs_[n].groups[group] || choice.pods[n] == 0) continue;
      const model::PodSpec& size = needs_[n].user->size;
      const int64_t copies = std::min(placement::CountCopies(size, node, usage), choice.pods[n]);
      for (int64_t i = 0; i < copies; ++i) usage.Add(size.requests, size.host_ports);
      choice.pods[n] -= copies;
    }
    choice.budget.Take(group, 1);
    ++choice.nodes[group];
    choice.cost += stocks_[group].cost;
    return usage.pods;
  }

  auto Score(const Choice& choice) const {
    int64_t first = 0;
    for (size_t n = 0; n < needs_.size(); ++n) first += needs_[n].first ? choice.pods[n] : 0;
    // As a float, so that sums of prices that differ only by rounding are equal.
    return std::tuple(first, std::reduce(choice.pods.begin(), choice.pods.end()),
                      static_cast<float>(choice.cost),
                      std::reduce(choice.nodes.begin(), choice.nodes.end()));
  }

  void Extend(size_t depth, const Choice& start) {
    if (Score(start) < Score(best_)) best_ = start;
    if (depth == groups_.size()) return;
    std::vector<Choice> choices = {start};
    for (Choice next = start; AddNode(groups_[depth], next) > 0;) choices.push_back(next);
    for (; !choices.empty(); choices.pop_back()) {
      Extend(depth + 1, choices.back());
      if (++steps_ > kMostSteps) return;
    }
  }

  const std::vector<Stock>& stocks_;
  const std::vector<Need>& needs_;
  std::vector<size_t> groups_;
  Choice best_;
  int steps_ = 0;
};

std::vector<Need> Needs(const Packing& packing, const std::vector<Stock>& stocks,
                        const std::vector<User>& users) {
  std::vector<Need> needs;
  for (size_t u = 0; u < users.size(); ++u) {
    const Claim& claim = *users[u].claim;
    Need need{.user = &users[u], .groups = std::vector<bool>(stocks.size())};
    int64_t executions = std::min(packing.outcome(u).left, packing.slots());
    bool any = false;
    for (const size_t g : ByPreference(stocks)) {
      const User::Fit& fit = users[u].fits[g];
      if (!fit.may_wait || !packing.WithinQuota(u, g) || packing.budget().Room(g) == 0) continue;
      any = need.groups[g] = true;
      if (fit.quota) executions = std::min<int64_t>(executions, *fit.quota);
      if (claim.pods_per_job > 1) break;  // a Job's pods all go to one group
    }
    need.pods = std::min(executions * claim.pods_per_job, kMostPods);
    if (any && need.pods > 0) needs.push_back(std::move(need));
  }
  auto standing = [](const Need& need) {
    return std::pair(!need.user->overdue, -need.user->claim->pod.priority);
  };
  StableSort(needs, [&](const Need& need) {
    return std::pair(standing(need), -model::AmountOf(need.user->size.requests, model::kCpu));
  });
  for (Need& need : needs) need.first = standing(need) == standing(needs.front());
  return needs;
}

// Nodes for each group, all of the best rank that can take any of the pods. Empty if none can.
std::vector<int> Choose(const std::vector<Stock>& stocks, const std::vector<Need>& needs,
                        const Budget& budget) {
  std::map<int, std::vector<size_t>> by_rank;
  for (const size_t g : ByPreference(stocks)) by_rank[stocks[g].rank].push_back(g);
  for (auto& [rank, groups] : by_rank) {
    std::vector<int> nodes = Search(stocks, needs, budget, std::move(groups)).nodes();
    if (std::ranges::max(nodes) > 0) return nodes;
  }
  return {};
}

}  // namespace

Packing Pack(const Snapshot& snapshot, const std::vector<Stock>& stocks,
             const std::vector<User>& users) {
  Packing grown(snapshot, stocks, users);
  // Taking turns may pack less tightly than the search did, and then needs another round.
  for (size_t round = 0; round < stocks.size() + 3; ++round) {
    Packing trial = grown;
    trial.Serve(/*hold_room=*/false);
    const std::vector<Need> needs = Needs(trial, stocks, users);
    const std::vector<int> nodes = Choose(stocks, needs, grown.budget());
    if (nodes.empty()) break;
    for (size_t g = 0; g < nodes.size(); ++g) grown.AddNodes(g, nodes[g]);
  }
  grown.Serve(/*hold_room=*/true);
  return grown;
}

}  // namespace weir::pools
