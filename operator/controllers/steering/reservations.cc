#include "operator/controllers/steering/reservations.h"

#include <algorithm>

#include "base/async.h"
#include "base/log.h"
#include "operator/api/status_json.h"
#include "operator/controllers/calls.h"
#include "operator/controllers/cluster_watch.h"
#include "operator/controllers/resources.h"
#include "operator/controllers/status_writer.h"
#include "operator/steering/patches.h"

namespace weir::controllers {
namespace {

using steering::Holding;

constexpr int kMostConflicts = 5;
// Timers do not follow the wall clock when it is set.
constexpr Duration kLongestSleep = 1min;

std::string_view PhaseOf(const Holding& holding, Time now) {
  if (holding.refused) return "Refused";
  if (!holding.window) return "Ended";
  return holding.ActiveAt(now) ? "Active" : "Waiting";
}

void Refuse(Holding& holding, std::string problem, std::string message) {
  holding.refused = true;
  holding.problem = std::move(problem);
  holding.message = std::move(message);
}

}  // namespace

Task<kube::ApiResult> MarkNode(kube::Client& client, std::string node, steering::NodeMark mark) {
  const std::string path = kube::kNodes.ObjectPath({"", std::move(node)});
  for (int conflicts = 0;; ++conflicts) {
    kube::ApiResult reply = co_await client.Send({.path = path});
    if (!reply) co_return reply;
    std::string patch = steering::NodePatch(*reply->json, mark);
    reply = co_await client.Send(MergePatch(path, std::move(patch)));
    if (reply || reply.error().code != 409 || conflicts == kMostConflicts) co_return reply;
  }
}

Reservations::Reservations(const Handle& handle, const std::function<void()>& on_state)
    : handle_(handle),
      cache_(
          handle.context.client, {kReservations}, Project,
          [this](const kube::Key&, const Watched* before, const Watched* after) {
            stale_ |= before == nullptr || after == nullptr ||
                      before->spec->generation != after->spec->generation;
            handle_.Wake();
          },
          [this, on_state] {
            stale_ = true;
            handle_.Wake();
            on_state();
          }) {}

// On a watch's thread, which may wait for the disk.
auto Reservations::Project(JsonView object) -> Watched {
  api::Reservation spec = steering::WithZoneChecked(api::ParseReservation(object));
  const std::vector<JsonView> conditions = object["status"]["conditions"].Items();
  return {std::make_shared<api::Reservation>(std::move(spec)),
          conditions.empty() ? api::Condition() : api::ParseCondition(conditions.front())};
}

bool Reservations::settled() const {
  const std::optional<kube::ApiError>& error = cache_.error();
  return cache_.synced() || (error && error->refused() && error->code != 429);
}

std::string Reservations::WhyUnknown() const {
  return cache_.synced() || !cache_.error() ? "" : cache_.error()->message;
}

bool Reservations::Serves(const api::Reservation& reservation) const {
  const std::string& watched = handle_.context.options.watch_namespace;
  return watched.empty() || reservation.namespaces == std::vector{watched};
}

bool Reservations::Concern(std::string_view ns, bool has_deadline, bool tolerates, Time now) const {
  for (const auto& [key, watched] : cache_) {
    const api::Reservation& spec = *watched.spec;
    if ((tolerates || has_deadline || (spec.magnetic && spec.OpenTo(ns))) &&
        steering::WindowFrom(spec, now)) {
      return true;
    }
  }
  return false;
}

std::map<std::string, int> Reservations::NeedsOf(const api::WorkerPool& pool, Time now) const {
  std::map<std::string, int> needs;
  for (const auto& [name, holding] : holdings_) {
    const api::Reservation& spec = *holding.spec;
    if (spec.node_selector.empty() || !holding.NearAt(now) ||
        !std::ranges::any_of(spec.namespaces, [&](auto& ns) { return pool.OpenTo(ns); })) {
      continue;
    }
    const auto group = std::ranges::find_if(pool.groups, [&](const api::Group& candidate) {
      return api::Matches(spec.node_selector, candidate.selector);
    });
    if (group != pool.groups.end()) needs[group->name] += spec.node_count;
  }
  return needs;
}

void Reservations::Reconcile(const placement::Cluster& cluster, Time now) {
  Allot(cluster, now);
  if (std::exchange(stale_, false)) handle_.context.cluster.Changed();
  std::erase_if(told_, [&](const auto& entry) { return !holdings_.contains(entry.first); });
  std::erase_if(writing_, [](const auto& entry) { return entry.second.empty(); });
  for (const auto& [name, holding] : holdings_) {
    Record(holding, now);
    if (!holding.window) continue;
    const steering::Window& window = *holding.window;
    for (const Time at : {window.start - steering::kLeadTime, window.start, window.end}) {
      if (at > now) handle_.WakeAt(std::min(at, now + kLongestSleep));
    }
  }
  if (cache_.synced() && marking_.empty()) KeepMarks(cluster, now);
}

void Reservations::Allot(const placement::Cluster& cluster, Time now) {
  std::vector<std::shared_ptr<const api::Reservation>> specs;
  for (const auto& [key, watched] : cache_) {
    auto spec = std::make_shared<api::Reservation>(*watched.spec);
    // The stored status may be behind this operator's own choice.
    if (const auto last = holdings_.find(key.name);
        last != holdings_.end() && last->second.spec->uid == spec->uid && Serves(*spec)) {
      spec->held = last->second.nodes;
    }
    specs.push_back(std::move(spec));
  }
  holdings_ = steering::Allot(std::move(specs), cluster, now);
  for (auto& [name, holding] : holdings_) {
    if (holding.refused || !holding.window) continue;
    if (!Serves(*holding.spec)) {
      holding.nodes = holding.spec->held;
      if (!holding.nodes.empty()) continue;
      Refuse(holding, "NotServed",
             "it has no nodes, and this operator serves only reservations that are open to its "
             "namespace alone");
    } else if (!forbidden_.empty()) {
      Refuse(
          holding, "NodesForbidden",
          "the operator may not change nodes; set the chart's reservations.enabled: " + forbidden_);
    }
  }
}

void Reservations::Record(const Holding& holding, Time now) {
  const api::Reservation& spec = *holding.spec;
  Told& told = told_[spec.name];
  if (told.uid != spec.uid) told = {spec.uid, cache_.Find({"", spec.name})->ready};
  const bool ready = holding.problem.empty();
  api::Condition condition{"Ready", ready ? "True" : "False", ready ? "Ready" : holding.problem,
                           holding.message, told.ready.since};
  if (condition.status != told.ready.status) condition.since = now;
  const steering::Window window = holding.window.value_or(steering::Window());
  const Json status =
      api::Compact({{"observedGeneration", spec.generation},
                    {"conditions", Json::array({api::ConditionJson(condition, spec.generation)})},
                    {"phase", PhaseOf(holding, now)},
                    {"start", api::TextOf(window.start)},
                    {"end", window.end == Time::max() ? "" : FormatTime(window.end)},
                    {"nodes", holding.nodes},
                    {"nodeCount", holding.nodes.size()}});
  std::string text = DumpJson(status);
  if (text == told.status || !writing_[spec.name].empty()) return;
  told = {spec.uid, std::move(condition), std::move(text)};
  handle_.context.cluster.Changed();
  if (!Serves(spec)) return;
  log::Write(ready ? log::Level::kInfo : log::Level::kWarning, "reservation changed",
             {{"reservation", spec.name}, {"status", told.status}});
  if (handle_.context.options.dry_run) return;
  writing_[spec.name].Spawn(
      Write(spec.name, StatusPatch(kReservations, {"", spec.name}, spec.uid, status)));
}

Task<> Reservations::Write(std::string name, kube::Request request) {
  kube::Client& client = handle_.context.client;
  if (const kube::ApiResult reply = co_await client.Send(std::move(request)); !reply) {
    log::Warning("cannot write a reservation's status",
                 {{"reservation", name}, {"error", reply.error().message}});
    co_await Sleep(client.loop(), 5s);
    if (const auto told = told_.find(name); told != told_.end()) told->second.status.clear();
  }
  handle_.Wake();
}

void Reservations::KeepMarks(const placement::Cluster& cluster, Time now) {
  if (handle_.context.options.dry_run) return;
  auto anothers = [&](const std::string& name) {
    const auto found = holdings_.find(name);
    return found != holdings_.end() && !Serves(*found->second.spec);
  };
  std::map<std::string, steering::NodeMark> changes =
      steering::MarksToChange(holdings_, cluster, now);
  std::erase_if(changes, [&](const auto& change) {
    const auto& [name, mark] = change;
    return anothers(mark.reservation.empty() ? steering::MarkedBy(cluster.Find(name)->node)
                                             : mark.reservation);
  });
  if (changes.empty()) {
    if (!std::exchange(forbidden_, "").empty()) handle_.Wake();
  } else {
    marking_.Spawn(Mark(std::move(changes)));
  }
}

Task<> Reservations::Mark(std::map<std::string, steering::NodeMark> marks) {
  kube::Client& client = handle_.context.client;
  Duration pause = 100ms;  // for the watch to show what was written
  for (const auto& [node, mark] : marks) {
    const kube::ApiResult reply = co_await MarkNode(client, node, mark);
    if (reply) forbidden_.clear();
    if (reply || reply.error().code == 404) continue;
    log::Warning("cannot change a node for a reservation",
                 {{"node", node}, {"error", reply.error().message}});
    pause = 2s;
    if (reply.error().code != 403) continue;
    forbidden_ = reply.error().message;
    pause = 15s;
    handle_.Wake();
    break;
  }
  co_await Sleep(client.loop(), pause);
  handle_.Wake();
}

}  // namespace weir::controllers
