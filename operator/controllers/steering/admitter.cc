#include "operator/controllers/steering/admitter.h"

#include <algorithm>

#include "base/log.h"
#include "operator/api/names.h"
#include "operator/controllers/steering/reservations.h"
#include "operator/controllers/steering/steerer.h"
#include "operator/steering/patches.h"

namespace weir::controllers {
namespace {

using steering::Job;

std::shared_ptr<const api::ScaledJob> AsScaledJob(const Job& job) {
  auto spec = std::make_shared<api::ScaledJob>();
  spec->job.pods = job.pods;
  spec->pool = job.ask->pool;
  spec->wishes = job.ask->wishes;
  return spec;
}

void Book(steering::Chooser& chooser, const steering::Request& request, int64_t pods) {
  for (int64_t i = 0; i < pods && request.wishes.needs_node(); ++i) {
    if (chooser.Choose(request).node.empty()) return;
  }
}

}  // namespace

Admitter::Guest::Guest(Context& context, const kube::Key& key, const Job& job)
    : handle{context, {key.ns, "job/" + key.name}},
      ledger({key.name, job.uid}, {}),
      seat(handle, AsScaledJob(job), ledger, tally) {}

Admitter::Admitter(const Handle& handle)
    : handle_(handle),
      patcher_(handle),
      jobs_(handle.context.client,
            {kube::kJobs, handle.context.options.watch_namespace,
             fmt::format("{}=true,!{}", api::kManagedLabel, api::kScaledJobLabel)},
            steering::ParseJob, std::bind_front(&Admitter::OnJob, this)) {}

void Admitter::OnJob(const kube::Key& key, const Job* before, const Job* after) {
  if (before != nullptr && (after == nullptr || after->ask->pool != before->ask->pool))
    guests_.erase(key);
  admitted_.erase(key);
  patcher_.Forget(kube::kJobs, key);
  handle_.context.steerer.SetJob(key, after);
}

Admitter::Guest* Admitter::GuestOf(const kube::Key& key, const Job& job) {
  if (job.ask->pool.empty()) return nullptr;
  return &guests_.try_emplace(key, handle_.context, key, job).first->second;
}

void Admitter::Admit(Time now) {
  std::optional<steering::Chooser> chooser =
      idle() ? std::nullopt : handle_.context.steerer.MakeChooser(now);
  if (!chooser) return;
  std::vector<std::pair<Time, kube::Key>> line;
  for (const auto& [key, job] : jobs_) {
    Account(key, job, *chooser, now);
    if (job.awaits_admission && !admitted_.contains(key)) line.emplace_back(job.created, key);
  }
  std::ranges::sort(line);
  for (const auto& [created, key] : line) Consider(key, *jobs_.Find(key), *chooser, now);
}

// A Job that has been admitted takes room before it has pods.
void Admitter::Account(const kube::Key& key, const Job& job, steering::Chooser& chooser, Time now) {
  const Steerer& steerer = handle_.context.steerer;
  const auto admitted = admitted_.find(key);
  const bool active = admitted != admitted_.end() || !job.suspended || job.placing_again;
  const std::vector<const steering::Pod*> pods = steerer.PodsOf(job.uid);
  if (active) {
    Book(chooser, steerer.RequestFor(key.ns, *job.ask),
         job.pods - std::ranges::count(pods, false, &steering::Pod::gated));
  }
  Guest* guest = GuestOf(key, job);
  if (guest == nullptr) return;
  executions::Ledger& ledger = guest->ledger = {{key.name, job.uid}, {}};
  if (active) {
    const std::string& group = admitted == admitted_.end() ? job.group : admitted->second;
    const std::string name = ledger.naming().Name(ledger.Expect("", now, {job.ask->pool, group}));
    for (const steering::Pod* pod : pods)
      ledger.SetPod(name, {.uid = pod->uid, .node = pod->bound}, now);
  }
  if (active || !job.awaits_admission) guest->seat.Ask(0, &job.ask->pod, {}, now);
}

void Admitter::Consider(const kube::Key& key, const Job& job, steering::Chooser& chooser,
                        Time now) {
  const Steerer& steerer = handle_.context.steerer;
  const steering::Request request = steerer.RequestFor(key.ns, *job.ask);
  const Target target{kube::kJobs, key, job.resource_version};
  std::optional<model::Cause> wait = steerer.Inability(request.wishes);
  if (!wait) wait = chooser.WhyBarred(request);
  if (!wait && request.wishes.needs_node()) {
    if (steering::Room room = chooser.Measure(request); room.pods < job.pods) wait = room.shortage;
  }
  Guest* guest = GuestOf(key, job);
  if (guest != nullptr) {
    const steering::Holdings* holdings = handle_.context.reservations.holdings();
    const model::PodSpec pod =
        holdings == nullptr ? request.pod : steering::AsSteered(request, *holdings, now);
    guest->seat.Ask(wait ? 0 : 1, &pod, {}, now);
    const pools::Grant& grant = guest->seat.grant();
    if (!wait && (!guest->seat.answered() || grant.total() == 0)) {
      if (!guest->seat.answered() || grant.blockers.empty()) return;
      wait = *std::ranges::min_element(grant.blockers, {}, &model::Cause::reason);
    }
  }
  if (wait) {
    patcher_.Tell(target, job.uid, job.told, *wait);
    return;
  }
  if (handle_.context.options.dry_run) return;
  // A pool follows a plain Job's pods only by their having passed the gate.
  steering::Admission admission{.gate = guest != nullptr || steerer.NeedsGate(request, now),
                                .pool = job.ask->pool};
  std::shared_ptr<const api::Group> group;
  if (guest != nullptr) group = guest->seat.Spend(1, now).front().first;
  admission.group = group.get();
  log::Info("admitting a Job", {{"job", key.ToString()}});
  admitted_[key] = group ? group->name : "";
  patcher_.Send(target, steering::AdmitPatch(job, admission),
                [this, key] { admitted_.erase(key); });
  Account(key, job, chooser, now);
}

}  // namespace weir::controllers
