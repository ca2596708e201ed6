#include "operator/controllers/pools/pool_recorder.h"

#include <nlohmann/json.hpp>

#include "base/backoff.h"
#include "base/log.h"
#include "operator/controllers/resources.h"
#include "operator/controllers/status_writer.h"
#include "operator/kube/event_recorder.h"

namespace weir::controllers {
namespace {

constexpr Duration kFiguresEvery = 5s;
constexpr size_t kMaxMessageBytes = 4000;

auto Essence(const api::PoolStatus& status) {
  return std::tie(status.observed_generation, status.ready.status, status.ready.reason,
                  status.counts.nodes, status.counts.starting, status.counts.draining);
}

}  // namespace

PoolRecorder::PoolRecorder(const Handle& handle, std::string uid, const api::PoolStatus& stored)
    : handle_(handle), uid_(std::move(uid)), status_(stored), stored_(stored) {}

void PoolRecorder::Record(int64_t generation, api::PoolStatus status, Time now) {
  status.ready = {"Ready", "True", "Ready"};
  if (status.reason == "FormulaFailed" && status_.reason != status.reason) {
    Announce(status.reason, /*warning=*/true, status.message);
  }
  Update(generation, std::move(status), now);
}

void PoolRecorder::RecordProblem(int64_t generation, const std::string& reason,
                                 const std::string& message, Time now) {
  api::PoolStatus status = status_;
  status.ready = {"Ready", "False", reason, Truncate(message, kMaxMessageBytes)};
  status.reason = reason;
  status.message = message;
  if (status_.reason != reason) Announce(reason, /*warning=*/true, message);
  Update(generation, std::move(status), now);
}

void PoolRecorder::RecordResize(const api::GroupStatus& group, int replicas) {
  // An order that fails is given again.
  auto [last, added] = announced_replicas_.try_emplace(group.name, replicas);
  if (!added && std::exchange(last->second, replicas) == replicas) return;
  Announce(
      "Resizing", /*warning=*/false,
      fmt::format("Group {} goes to {}: {}.", group.name, Plural(replicas, "node"), group.message));
}

void PoolRecorder::Update(int64_t generation, api::PoolStatus status, Time now) {
  const Options& options = handle_.context.options;
  status.observed_generation = generation;
  status.message = Truncate(status.message, kMaxMessageBytes);
  status.operator_lease = kube::Key{options.lease_namespace, options.lease_name}.ToString();
  status.ready.since = status.ready.status == status_.ready.status
                           ? status_.ready.since
                           : std::chrono::floor<std::chrono::seconds>(now);
  status_ = std::move(status);

  if (options.dry_run || !task_.empty() || (status_ == stored_ && failures_ == 0)) return;
  Duration wait = Backoff(failures_, 200ms, 30s);
  if (Essence(status_) == Essence(stored_)) wait = std::max(wait, kFiguresEvery);
  if (const Time due = DueAfter(last_attempt_, wait, now); now < due) {
    handle_.WakeAt(due);
  } else {
    task_.Spawn(Write(status_));
  }
}

Task<> PoolRecorder::Write(api::PoolStatus status) {
  const kube::ApiResult reply = co_await handle_.context.client.Send(
      StatusPatch(kWorkerPools, handle_.key, uid_, api::ToJson(status)));
  last_attempt_ = Now();
  failures_ = reply ? 0 : failures_ + 1;
  if (reply) {
    stored_ = std::move(status);
  } else if (reply.error().code != 404) {
    log::Warning("cannot write status",
                 {{"pool", handle_.key.name}, {"error", reply.error().message}});
  }
  handle_.Wake();
}

void PoolRecorder::Announce(const std::string& reason, bool warning, const std::string& message) {
  const bool dry_run = handle_.context.options.dry_run;
  log::Write(warning ? log::Level::kWarning : log::Level::kInfo,
             dry_run ? "pool would change" : "pool changed",
             {{"pool", handle_.key.name}, {"reason", reason}, {"detail", message}});
  if (dry_run) return;
  handle_.context.events.Record({.kind = kWorkerPools,
                                 .object = handle_.key,
                                 .uid = uid_,
                                 .warning = warning,
                                 .reason = reason,
                                 .action = "Size",
                                 .note = message});
}

}  // namespace weir::controllers
