#include "operator/controllers/pools/pool_reconciler.h"

#include <algorithm>

#include "operator/controllers/cluster_watch.h"
#include "operator/controllers/steering/reservations.h"

namespace weir::controllers {
namespace {

constexpr size_t kMaxUsersInStatus = 100;

}  // namespace

PoolReconciler::PoolReconciler(Context& context, std::shared_ptr<const api::WorkerPool> spec,
                               const api::PoolStatus& stored)
    : handle_{context, {"", spec->name}},
      spec_(std::move(spec)),
      sizer_(stored.formula),
      recorder_(handle_, spec_->uid, stored),
      placeholders_(handle_) {
  for (const api::GroupStatus& group : stored.groups) {
    if (stored.observed_generation == spec_->generation) memory_.groups[group.name] = group.memory;
  }
  for (const api::PoolUser& user : stored.users) shares_.try_emplace(user.name, user.formula);
  context.cluster.Follow(handle_.key, true);
}

PoolReconciler::~PoolReconciler() { handle_.context.cluster.Follow(handle_.key, false); }

void PoolReconciler::SetSpec(std::shared_ptr<const api::WorkerPool> spec) {
  spec_ = std::move(spec);
  // An edit is also how to say that a group has been repaired, or has other nodes now.
  std::erase_if(memory_.groups, [&](const auto& entry) { return !spec_->FindGroup(entry.first); });
  for (auto& [name, group] : memory_.groups) group = {.losses = std::move(group.losses)};
  std::erase_if(drivers_, [&](const auto& entry) {
    const api::Group* group = spec_->FindGroup(entry.first);
    return group == nullptr || group->target != entry.second.target();
  });
}

void PoolReconciler::Reconcile(const std::vector<PoolSeat*>& seats, const std::string& rivalry,
                               Time now) {
  if (const std::optional<Problem> problem = FindProblem(rivalry, now)) {
    for (PoolSeat* seat : seats) {
      seat->Refuse(fmt::format("Pool {} is not ready: {}.", spec_->name, problem->message));
    }
    recorder_.RecordProblem(spec_->generation, problem->reason, problem->message, now);
    return;
  }
  std::optional<pools::Snapshot> snapshot = TakeSnapshot(seats, now);
  if (!snapshot) return;
  RunFormulas(seats, *snapshot);
  pools::Plan plan = pools::Decide(*snapshot, memory_);

  for (size_t u = 0; u < seats.size(); ++u) seats[u]->Answer(std::move(plan.grants[u]), spec_);
  for (size_t g = 0; g < plan.orders.size(); ++g) {
    if (plan.orders[g].empty()) continue;
    const api::GroupStatus& group = plan.status.groups[g];
    if (plan.orders[g].replicas) recorder_.RecordResize(group, *plan.orders[g].replicas);
    drivers_.at(group.name).Carry(std::move(plan.orders[g]));
  }
  placeholders_.Keep(spec_, plan.status, now);
  if (plan.reconsider_at) handle_.WakeAt(*plan.reconsider_at);

  if (!placeholders_.trouble().empty()) plan.status.warnings.push_back(placeholders_.trouble());
  AddFormulaRuns(plan.status);
  std::erase_if(plan.status.users, [](const api::PoolUser& user) {
    return user.executions + user.waiting == 0 && !user.formula;
  });
  plan.status.users.resize(std::min(plan.status.users.size(), kMaxUsersInStatus));
  recorder_.Record(spec_->generation, std::move(plan.status), now);
}

auto PoolReconciler::FindProblem(const std::string& rivalry, Time now) -> std::optional<Problem> {
  if (!spec_->errors.empty()) return Problem{"InvalidSpec", Join(spec_->errors, "; ")};
  if (!rivalry.empty()) return Problem{"ScaleTargetRefused", rivalry};
  if (handle_.context.cluster.Nodes(nullptr).state == decision::NodeView::State::kForbidden) {
    return Problem{"NodesUnknown", "the operator may not list nodes and pods across the cluster"};
  }
  std::optional<Problem> problem;
  for (const api::Group& group : spec_->groups) {
    if (!group.target) continue;
    ScaleDriver& driver = drivers_.try_emplace(group.name, handle_, *group.target).first->second;
    driver.ReadIfDue(now);
    if (driver.refusal().empty()) continue;
    problem = {"ScaleTargetRefused", fmt::format("group {}: {}", group.name, driver.refusal())};
  }
  return problem;
}

// Empty while something is yet to be heard from.
std::optional<pools::Snapshot> PoolReconciler::TakeSnapshot(const std::vector<PoolSeat*>& seats,
                                                            Time now) {
  const placement::Cluster* cluster = handle_.context.cluster.Nodes(nullptr).cluster;
  const Reservations& reservations = handle_.context.reservations;
  if (cluster == nullptr || reservations.holdings() == nullptr) return std::nullopt;
  pools::Snapshot snapshot{.spec = *spec_,
                           .cluster = *cluster,
                           .now = now,
                           .reserved = reservations.NeedsOf(*spec_, now)};
  for (const auto& [group, driver] : drivers_) {
    const std::optional<pools::Provider> provider = driver.provider();
    if (!provider) return std::nullopt;
    snapshot.providers[group] = *provider;
  }
  for (PoolSeat* seat : seats) snapshot.claims.push_back(seat->Claim());
  return snapshot;
}

// A formula waits for the users that it is about: after a restart their work would look like none.
void PoolReconciler::RunFormulas(const std::vector<PoolSeat*>& seats, pools::Snapshot& snapshot) {
  auto run = [&](pools::Sizer& sizer, const api::Sizing& sizing, const pools::Workload& workload,
                 bool known, const api::Targets& initial) {
    if (known) {
      const auto again = sizer.Advance(sizing, workload, *spec_, status(), initial, snapshot.now);
      if (again) handle_.WakeAt(*again);
    }
    return sizer.targets(sizing, initial);
  };
  std::map<std::string, pools::Sizer> former = std::exchange(shares_, {});
  pools::Workload all;
  for (size_t u = 0; u < seats.size(); ++u) {
    const std::optional<api::Sizing>& sizing = seats[u]->spec().auto_pool;
    if (!sizing && !spec_->sizing) continue;
    const pools::Workload workload = seats[u]->Workload();
    all += workload;
    if (!sizing) continue;
    pools::Claim& claim = snapshot.claims[u];
    pools::Sizer& sizer = shares_[claim.name] = std::move(former[claim.name]);
    claim.share = run(sizer, *sizing, workload, seats[u]->asked(), {});
  }
  if (!spec_->sizing) {
    sizer_ = pools::Sizer();
    return;
  }
  snapshot.targets = run(sizer_, *spec_->sizing, all, std::ranges::all_of(seats, &PoolSeat::asked),
                         pools::CurrentNodes(snapshot));
  snapshot.evict = sizer_.evicts();
}

void PoolReconciler::AddFormulaRuns(api::PoolStatus& status) const {
  status.formula = sizer_.last_run();
  if (status.formula && !status.formula->error.empty()) {
    status.reason = "FormulaFailed";
    status.message = fmt::format("The formula failed, so the target stays as it was: {}. {}",
                                 status.formula->error, status.message);
  }
  for (api::PoolUser& user : status.users) {
    auto share = shares_.find(user.name);
    if (share != shares_.end()) user.formula = share->second.last_run();
  }
}

}  // namespace weir::controllers
