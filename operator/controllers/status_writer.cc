#include "operator/controllers/status_writer.h"

#include <nlohmann/json.hpp>

#include "base/backoff.h"
#include "base/log.h"
#include "operator/controllers/resources.h"
#include "operator/decision/record.h"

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

StatusWriter::StatusWriter(const Handle& handle, std::string uid, api::Status stored)
    : handle_(handle), uid_(std::move(uid)), stored_(std::move(stored)) {}

void StatusWriter::Sync(const api::Status& status, Time now) {
  if (!task_.empty()) return;
  if (handle_.context.options.dry_run) {
    stored_ = status;
    return;
  }
  const decision::Urgency urgency = decision::Compare(stored_, status);
  // After a failure the server may hold anything, so even the same status is written again.
  if (urgency == decision::Urgency::kNone && failures_ == 0) return;
  Duration wait = Backoff(failures_, 200ms, 30s);
  if (urgency == decision::Urgency::kFigures) wait = std::max(wait, kFiguresEvery);
  if (const Time due = DueAfter(last_attempt_, wait, now); now < due) {
    handle_.WakeAt(due);
    return;
  }
  task_.Spawn(Write(status));
}

Task<> StatusWriter::Write(api::Status status) {
  const kube::ApiResult reply = co_await handle_.context.client.Send(
      StatusPatch(kScaledJobs, handle_.key, uid_, api::ToJson(status)));
  last_attempt_ = Now();
  failures_ = reply ? 0 : failures_ + 1;
  if (reply) {
    stored_ = std::move(status);
  } else if (reply.error().code != 404) {
    log::Warning("cannot write status",
                 {{"scaledJob", handle_.key.ToString()}, {"error", reply.error().message}});
  }
  handle_.Wake();
}

}  // namespace weir::controllers
