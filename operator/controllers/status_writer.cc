#include "operator/controllers/status_writer.h"

#include <nlohmann/json.hpp>

#include "base/backoff.h"
#include "base/log.h"
#include "operator/controllers/resources.h"
#include "operator/kube/turnstile.h"

namespace weir::controllers {
namespace {

constexpr Duration kFiguresEvery = 5s;

}  // namespace

kube::Request StatusPatch(const kube::Resource& kind, const kube::Key& key, const std::string& uid,
                          const Json& status) {
  const Json patch = {{{"op", "test"}, {"path", "/metadata/uid"}, {"value", uid}},
                      {{"op", "add"}, {"path", "/status"}, {"value", status}}};
  return {
      .method = kube::Method::kJsonPatch,
      .path = fmt::format("{}/status?fieldManager={}", kind.ObjectPath(key), api::kFieldManager),
      .body = DumpJson(patch)};
}

bool StatusWriter::Due(decision::Urgency urgency, Time now) {
  // After a failure the server may hold anything, so even the same status is written again.
  if (!task_.empty() || (urgency == decision::Urgency::kNone && failures_ == 0)) return false;
  Duration wait = Backoff(failures_, 200ms, 30s);
  if (urgency == decision::Urgency::kFigures) wait = std::max(wait, kFiguresEvery);
  const Time due = DueAfter(last_attempt_, wait, now);
  if (now < due) handle_.WakeAt(due);
  return now >= due;
}

Task<> StatusWriter::Send(std::function<Commit(Json&)> draft) {
  kube::Turnstile::Ticket turn(handle_.context.chores);
  co_await turn.Enter();
  Json status;
  const Commit commit = draft(status);
  if (handle_.context.options.dry_run) co_return commit();
  const kube::ApiResult reply =
      co_await handle_.context.client.Send(StatusPatch(kind_, handle_.key, uid_, status));
  last_attempt_ = Now();
  failures_ = reply ? 0 : failures_ + 1;
  if (reply) {
    commit();
  } else if (reply.error().code != 404) {
    log::Warning("cannot write status",
                 {{"object", fmt::format("{} {}", kind_.kind, handle_.key.ToString())},
                  {"error", reply.error().message}});
  }
  handle_.Wake();
}

}  // namespace weir::controllers
