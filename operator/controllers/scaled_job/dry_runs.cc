#include "operator/controllers/scaled_job/dry_runs.h"

#include <nlohmann/json.hpp>

#include "base/async.h"
#include "base/backoff.h"
#include "base/log.h"
#include "operator/executions/manifest.h"
#include "operator/executions/naming.h"
#include "operator/executions/refusal.h"
#include "operator/kube/turnstile.h"

namespace weir::controllers {
namespace {

constexpr Duration kAdmissionHoldsFor = 1min;

// Sequences start at 1, so no Job has this name.
std::string UnusedName(const api::ScaledJob& spec) {
  return executions::Naming(spec.name, spec.uid).Name(0);
}

Task<kube::ApiResult> DryRun(const Handle& handle, const kube::Resource& resource,
                             const std::string& manifest) {
  return handle.context.client.Send(
      {.method = kube::Method::kPost,
       .path = resource.CollectionPath(handle.key.ns) + "?dryRun=All&fieldValidation=Strict",
       .body = manifest});
}

Task<kube::ApiResult> TryTemplate(const Handle& handle, const api::ScaledJob& spec) {
  kube::Turnstile::Ticket turn(handle.context.chores);
  co_await turn.Enter();
  co_return co_await DryRun(handle, kube::kJobs,
                            executions::TemplateCheckManifest(spec, UnusedName(spec)));
}

}  // namespace

TemplateCheck::TemplateCheck(const Handle& handle, std::shared_ptr<const api::ScaledJob> spec,
                             bool accepted_before)
    : accepted_(accepted_before) {
  if (accepted_before || handle.context.options.dry_run) return;
  task_.Spawn(Ask(handle, std::move(spec)));
}

Task<> TemplateCheck::Ask(const Handle& handle, std::shared_ptr<const api::ScaledJob> spec) {
  kube::ApiResult reply = co_await TryTemplate(handle, *spec);
  for (int failures = 1; !reply && (reply.error().code == 0 || reply.error().code == 429);
       ++failures) {
    co_await Sleep(handle.context.client.loop(), Backoff(failures, 200ms, 10s));
    reply = co_await TryTemplate(handle, *spec);
  }
  accepted_ = reply.has_value();
  if (!reply) {
    problem_ = executions::TemplateProblem(reply.error().code, reply.error().message).value_or("");
  }
  handle.Wake();
}

void AdmittedPod::Refresh(const Handle& handle, const api::ScaledJob& spec, Time now) {
  if (task_.empty() && now >= DueAfter(asked_, kAdmissionHoldsFor, now)) {
    asked_ = now;
    task_.Spawn(Ask(handle, executions::PodManifest(spec, UnusedName(spec))));
  }
  handle.WakeAt(asked_ + kAdmissionHoldsFor);
}

Task<> AdmittedPod::Ask(const Handle& handle, std::string manifest) {
  kube::ApiResult reply = tl::make_unexpected(kube::ApiError{.message = "--dry-run"});
  if (!handle.context.options.dry_run) reply = co_await DryRun(handle, kube::kPods, manifest);
  if (reply) {
    pod_ = std::make_unique<model::PodSpec>(model::ParsePodSpec((*reply)["spec"]));
  } else if (!pod_) {
    // A refusal of real pods is reported from the Job controller's events.
    log::Debug("judging nodes on the bare pod template",
               {{"scaledJob", handle.key.ToString()}, {"because", reply.error().message}});
    const Json bare = Json::parse(manifest);
    pod_ = std::make_unique<model::PodSpec>(model::ParsePodSpec(JsonView(bare)["spec"]));
  }
  handle.Wake();
}

}  // namespace weir::controllers
