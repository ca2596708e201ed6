#include "operator/controllers/steering/patcher.h"

#include "base/async.h"
#include "base/log.h"
#include "operator/controllers/calls.h"
#include "operator/kube/event_recorder.h"
#include "operator/steering/patches.h"

namespace weir::controllers {

void Patcher::Send(Target target, std::string patch, std::function<void()> on_failure) {
  if (handle_.context.options.dry_run) return;
  sent_[{target.kind.kind, target.key}] = target.version;
  tasks_.Spawn(Run(std::move(target), std::move(patch), std::move(on_failure)));
}

void Patcher::Tell(const Target& target, const std::string& uid, const std::string& told,
                   const model::Cause& cause) {
  if (told == cause.message || Sent(target) || handle_.context.options.dry_run) return;
  Send(target, steering::WaitPatch(target.version, cause));
  handle_.context.events.Record({.kind = target.kind,
                                 .object = target.key,
                                 .uid = uid,
                                 .warning = model::IsFault(cause.reason),
                                 .reason = std::string(Name(cause.reason)),
                                 .action = "Wait",
                                 .note = cause.message});
}

bool Patcher::Sent(const Target& target) const {
  const auto found = sent_.find({target.kind.kind, target.key});
  return found != sent_.end() && found->second == target.version;
}

Task<> Patcher::Run(Target target, std::string patch, std::function<void()> on_failure) {
  kube::Client& client = handle_.context.client;
  const kube::ApiResult reply =
      co_await client.Send(MergePatch(target.kind.ObjectPath(target.key), std::move(patch)));
  if (reply) co_return;
  const bool outdated = reply.error().code == 409 || reply.error().code == 404;
  if (!outdated) {
    log::Warning("cannot patch",
                 {{"object", fmt::format("{} {}", target.kind.kind, target.key.ToString())},
                  {"error", reply.error().message}});
  }
  co_await Sleep(client.loop(), reply.error().refused() && !outdated ? 15s : 1s);
  if (!Sent(target)) co_return;
  Forget(target.kind, target.key);
  if (on_failure) on_failure();
  handle_.Wake();
}

}  // namespace weir::controllers
