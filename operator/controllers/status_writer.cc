#include "operator/controllers/status_writer.h"

#include <nlohmann/json.hpp>

#include "base/backoff.h"
#include "base/log.h"
#include "operator/controllers/resources.h"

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

void StatusWriter::Write(const Json& status, std::function<void()> on_stored) {
  if (handle_.context.options.dry_run) return on_stored();
  task_.Spawn(Send(StatusPatch(kind_, handle_.key, uid_, status), std::move(on_stored)));
}

Task<> StatusWriter::Send(kube::Request request, std::function<void()> on_stored) {
  const kube::ApiResult reply = co_await handle_.context.client.Send(std::move(request));
  last_attempt_ = Now();
  failures_ = reply ? 0 : failures_ + 1;
  if (reply) {
    on_stored();
  } else if (reply.error().code != 404) {
    log::Warning("cannot write status",
                 {{"object", fmt::format("{} {}", kind_.kind, handle_.key.ToString())},
                  {"error", reply.error().message}});
  }
  handle_.Wake();
}

}  // namespace weir::controllers
