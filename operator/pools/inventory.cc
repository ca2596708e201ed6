#include "operator/pools/inventory.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "operator/api/names.h"
#include "operator/placement/remedy.h"

namespace weir::pools {
namespace {

using Stage = Member::Stage;

constexpr int64_t kUsualPodSlots = 110;
constexpr Duration kLossesCountFor = 1h;
constexpr size_t kMaxLosses = 20;
// Far more than any cluster has, and few enough that their resources can be summed.
constexpr int kMostNodes = 5000;

Stage StageOf(const model::Node& node, const Snapshot& snapshot, bool managed) {
  if (managed && node.released_by == snapshot.spec.name) return Stage::kReleased;
  if (node.cordoned) {
    return managed && node.drained_by == snapshot.spec.name ? Stage::kDraining : Stage::kWithheld;
  }
  const bool unready = std::ranges::any_of(node.taints, [](const model::Taint& taint) {
    return !placement::StateBehind(taint).empty();
  });
  const bool young = snapshot.now < node.created + snapshot.spec.provisioning_timeout;
  return unready && young ? Stage::kJoining : Stage::kInService;
}

void Enrol(const placement::NodeState& state, const Snapshot& snapshot, Memory::Node& memory,
           Stock& stock) {
  const bool managed = stock.provider != nullptr;
  const Member member{&state, &memory, StageOf(state.node, snapshot, managed)};
  memory.present = true;
  memory.group = stock.spec->name;
  // Work that was there at the last look may have lasted until now.
  if (member.work() > 0 || memory.busy || member.stage == Stage::kJoining)
    memory.idle_since = snapshot.now;
  memory.busy = member.work() > 0;
  if (!state.node.cordoned) {
    memory.cordoned_since.reset();
  } else if (!memory.cordoned_since) {
    memory.cordoned_since = snapshot.now;
  }
  // A node autoscaler removes idle nodes as a matter of course.
  memory.expected_to_stay =
      managed ? member.stage != Stage::kDraining && member.stage != Stage::kReleased : memory.busy;
  stock.members.push_back(member);
}

// A node that several groups select is the first one's.
void FindMembers(const Snapshot& snapshot, Memory& memory, Stock& stock) {
  const Time second = std::chrono::floor<std::chrono::seconds>(snapshot.now);
  for (const placement::NodeState* state : snapshot.cluster.Select(stock.spec->selector)) {
    Memory::Node& node =
        memory.nodes.try_emplace(state->node.name, Memory::Node{.idle_since = snapshot.now})
            .first->second;
    if (node.present) continue;
    Enrol(*state, snapshot, node, stock);
    // A group that delivers is not stalled, however long it has had nodes on order.
    std::optional<Time>& since = stock.memory->starting_since;
    if (since && state->node.created > *since) {
      since = std::min<Time>(state->node.created, second);
      stock.memory->avoided_until.reset();
    }
  }
}

void NoteLosses(const Snapshot& snapshot, Memory& memory) {
  std::erase_if(memory.nodes, [&](const auto& entry) {
    const auto& [name, node] = entry;
    if (!node.present && node.expected_to_stay && !snapshot.cluster.HasNode(name)) {
      std::vector<Time>& losses = memory.groups[node.group].losses;
      if (losses.size() == kMaxLosses) losses.erase(losses.begin());
      losses.emplace_back(std::chrono::floor<std::chrono::seconds>(snapshot.now));
    }
    return !node.present;
  });
}

// A live node knows better than the spec. What it offers is remembered, or work that is too large
// for it would start a node again each time that the group had emptied.
placement::NodeState Shape(const Stock& stock) {
  const api::Group& group = *stock.spec;
  model::Node node{.labels = group.selector, .allocatable = group.allocatable};
  node.allocatable.emplace(model::kPods, kUsualPodSlots);
  const placement::NodeState* sample = nullptr;
  for (const Member& member : stock.members) {
    if (member.stage != Stage::kInService) continue;
    if (sample == nullptr || member.state->node.taints.size() < sample->node.taints.size()) {
      sample = member.state;
    }
  }
  model::Resources& usable = stock.memory->usable;
  if (sample != nullptr) {
    node.labels = sample->node.labels;
    node.labels.erase("kubernetes.io/hostname");
    node.labels.erase(std::string(api::kReservationKey));
    std::ranges::copy_if(
        sample->node.taints, std::back_inserter(node.taints), [](const auto& taint) {
          return placement::StateBehind(taint).empty() && taint.key != api::kReservationKey;
        });
    usable = sample->node.allocatable;
    for (auto& [name, amount] : usable) amount -= sample->load.daemons.Of(name);
    std::erase_if(usable, [](const auto& entry) { return entry.second <= 0; });
  }
  // A device that the spec declares may only be waiting for its plugin.
  for (const auto& [name, amount] : usable) node.allocatable[name] = amount;
  return {.node = std::move(node)};
}

void Tally(Stock& stock) {
  const int present = static_cast<int>(stock.members.size());
  stock.kept = present - stock.Count(Stage::kReleased);
  stock.counted = present;
  stock.ceiling = std::min(stock.spec->max_nodes, kMostNodes);
  if (stock.provider == nullptr) return;
  const int replicas = std::min(stock.provider->replicas, kMostNodes);
  if (!stock.shrinking()) stock.starting = std::max(replicas - present, 0);
  stock.counted = std::max({present, replicas, std::min(stock.provider->machines, kMostNodes)});
}

void NoteDelay(const Snapshot& snapshot, Stock& stock) {
  api::GroupMemory& memory = *stock.memory;
  const Time now = std::chrono::floor<std::chrono::seconds>(snapshot.now);
  const Duration timeout = snapshot.spec.provisioning_timeout;
  std::erase_if(memory.losses, [&](Time lost) { return now - lost > kLossesCountFor; });
  if (snapshot.spec.allocation == api::Allocation::kBestFit || memory.avoided_until <= now) {
    memory.avoided_until.reset();
  }
  if (snapshot.spec.allocation != api::Allocation::kBestFit && !memory.avoided_until &&
      memory.starting_since && now - *memory.starting_since > timeout) {
    memory.avoided_until =
        now + std::chrono::ceil<std::chrono::seconds>(std::max<Duration>(timeout, 5min));
  }
  stock.avoided = memory.avoided_until.has_value();
}

void Rank(const api::WorkerPool& spec, std::vector<Stock>& stocks) {
  const bool priced =
      std::ranges::all_of(spec.groups, [](const api::Group& g) { return g.price.has_value(); });
  for (int index = 0; Stock& stock : stocks) {
    const model::Resources& capacity = stock.spec->capacity;
    // Without prices, cores decide and memory breaks ties.
    stock.cost = priced ? *stock.spec->price
                        : static_cast<double>(model::AmountOf(capacity, model::kCpu)) +
                              static_cast<double>(model::AmountOf(capacity, model::kMemory)) / 1e12;
    if (spec.allocation == api::Allocation::kOrdered) stock.rank = index++;
    if (spec.allocation == api::Allocation::kSpotCapacityOptimized) {
      stock.rank =
          static_cast<int>(stock.spec->tier == api::Tier::kLowPriority ? stock.memory->losses.size()
                                                                       : kMaxLosses + 1);
    }
  }
}

}  // namespace

int Stock::Count(Stage stage) const {
  return static_cast<int>(std::ranges::count(members, stage, &Member::stage));
}

std::vector<Stock> TakeStock(const Snapshot& snapshot, Memory& memory) {
  std::vector<Stock> stocks;
  for (const api::Group& group : snapshot.spec.groups) {
    auto provider = snapshot.providers.find(group.name);
    stocks.push_back({.spec = &group,
                      .provider = group.target ? &provider->second : nullptr,
                      .memory = &memory.groups[group.name]});
  }
  for (auto& [name, node] : memory.nodes) node.present = false;
  for (Stock& stock : stocks) FindMembers(snapshot, memory, stock);
  NoteLosses(snapshot, memory);
  for (Stock& stock : stocks) {
    stock.shape = Shape(stock);
    Tally(stock);
    NoteDelay(snapshot, stock);
  }
  Rank(snapshot.spec, stocks);
  return stocks;
}

std::vector<size_t> ByPreference(const std::vector<Stock>& stocks) {
  std::vector<size_t> order(stocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](size_t g) { return std::tuple(stocks[g].rank, stocks[g].cost, g); });
  return order;
}

Budget::Budget(const api::WorkerPool& spec) : spec_(&spec), left_(spec.limits) {
  for (const api::Group& group : spec.groups) {
    nodes_left_.push_back(std::min(group.max_nodes, kMostNodes));
  }
}

Budget::Budget(const api::WorkerPool& spec, const std::vector<Stock>& stocks) : Budget(spec) {
  for (size_t g = 0; g < stocks.size(); ++g) {
    nodes_left_[g] = stocks[g].ceiling;
    Take(g, stocks[g].counted);
    // A node that is larger than its group says counts as what it is.
    for (const Member& member : stocks[g].members) {
      for (auto& [name, left] : left_) {
        left -= std::max<int64_t>(model::AmountOf(member.state->node.capacity, name) -
                                      model::AmountOf(stocks[g].spec->capacity, name),
                                  0);
      }
    }
  }
}

int Budget::Room(size_t group) const {
  int64_t room = nodes_left_[group];
  for (const auto& [name, left] : left_) {
    const int64_t each = model::AmountOf(spec_->groups[group].capacity, name);
    if (each > 0) room = std::min(room, left / each);
  }
  return static_cast<int>(std::max<int64_t>(room, 0));
}

void Budget::Take(size_t group, int nodes) {
  constexpr int64_t kDeepest = -(int64_t{1} << 61);  // keeps the sum over groups in range
  nodes_left_[group] -= nodes;
  for (auto& [name, left] : left_) {
    left = std::max(left - nodes * model::AmountOf(spec_->groups[group].capacity, name), kDeepest);
  }
}

std::string_view Budget::Exhausted(size_t group) const {
  for (const auto& [name, limit] : spec_->limits) {
    const int64_t each = model::AmountOf(spec_->groups[group].capacity, name);
    if (each > 0 && each > left_.at(name)) return name;
  }
  return {};
}

}  // namespace weir::pools
