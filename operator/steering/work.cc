#include "operator/steering/work.h"

#include <algorithm>

#include "operator/api/names.h"
#include "operator/model/job.h"

namespace weir::steering {
namespace {

bool HasGate(JsonView spec) {
  return std::ranges::any_of(spec["schedulingGates"].Items(),
                             [](JsonView gate) { return gate["name"].String() == api::kGate; });
}

bool HasCondition(JsonView object, std::string_view type, std::string_view key,
                  std::string_view value) {
  return std::ranges::any_of(object["status"]["conditions"].Items(), [&](JsonView condition) {
    return condition["type"].String() == type && condition[key].String() == value;
  });
}

std::string ListsOf(JsonView spec) {
  const JsonView required =
      spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
  return fmt::format(R"({{"schedulingGates":{},"tolerations":{},"nodeSelectorTerms":{}}})",
                     spec["schedulingGates"].Dump(), spec["tolerations"].Dump(),
                     required["nodeSelectorTerms"].Dump());
}

// `pod` is a pod or a template. The annotations of `owner` come before its own.
std::shared_ptr<const Ask> ParseAsk(JsonView owner, JsonView pod, bool to_patch) {
  auto annotation = [&](std::string_view key) {
    const JsonView own = owner["metadata"]["annotations"][key];
    return std::string(Trim((own ? own : pod["metadata"]["annotations"][key]).String()));
  };
  Ask ask{
      .pod = model::ParsePodSpec(pod["spec"]),
      .wishes = {annotation(api::kReservationKey), Split(annotation(api::kOrderAnnotation), ','),
                 Split(annotation(api::kNodeLabelsAnnotation), ',')},
      .pool = annotation(api::kPoolLabel),
      .labels = owner["metadata"]["labels"].Map(),
      .lists = to_patch ? ListsOf(pod["spec"]) : ""};
  for (const JsonView object : {owner, pod}) {
    const auto seconds = object["spec"]["activeDeadlineSeconds"].Integer();
    if (!seconds || *seconds >= INT32_MAX) continue;
    ask.deadline =
        std::min<Duration>(std::chrono::seconds(*seconds), ask.deadline.value_or(Duration::max()));
  }
  return std::make_shared<Ask>(std::move(ask));
}

}  // namespace

std::optional<Pod> ParsePod(JsonView pod) {
  const JsonView metadata = pod["metadata"];
  const JsonView annotations = metadata["annotations"];
  const std::string phase = pod["status"]["phase"].String();
  const bool gated = HasGate(pod["spec"]);
  if (!(gated || annotations[api::kNodeAnnotation]) || phase == "Succeeded" || phase == "Failed") {
    return std::nullopt;
  }
  Pod parsed{.uid = metadata["uid"].String(),
             .created = metadata["creationTimestamp"].Timestamp().value_or(Time()),
             .expects_job = static_cast<bool>(annotations[api::kSteeredAnnotation]),
             .gated = gated,
             .terminating = static_cast<bool>(metadata["deletionTimestamp"]),
             .chosen = gated ? "" : annotations[api::kNodeAnnotation].String(),
             .bound = pod["spec"]["nodeName"].String(),
             .unschedulable = HasCondition(pod, "PodScheduled", "reason", "Unschedulable"),
             .told = annotations[api::kMessageAnnotation].String()};
  if (!parsed.expects_job && !metadata["labels"][api::kScaledJobLabel]) {
    parsed.pool = Trim(annotations[api::kPoolLabel].String());
    parsed.group = metadata["labels"][api::kGroupLabel].String();
  }
  for (JsonView owner : metadata["ownerReferences"].Items()) {
    if (owner["kind"].String() != "Job") continue;
    parsed.job = owner["name"].String();
    parsed.job_uid = owner["uid"].String();
  }
  if (parsed.bound.empty()) {
    parsed.resource_version = metadata["resourceVersion"].String();
    parsed.ask = ParseAsk(pod, pod, gated);
  }
  return parsed;
}

std::optional<Job> ParseJob(JsonView job) {
  const JsonView labels = job["metadata"]["labels"];
  const JsonView annotations = job["metadata"]["annotations"];
  const JsonView spec = job["spec"];
  const bool opted_in = !labels[api::kScaledJobLabel] || annotations[api::kByHandAnnotation];
  if (!opted_in && !HasGate(spec["template"]["spec"])) return std::nullopt;
  const model::Job state = model::ParseJob(job);
  if (state.outcome != model::Job::Outcome::kUnfinished || state.terminating) return std::nullopt;
  const bool awaits = opted_in && state.suspended && !state.started && !state.placing_again &&
                      !state.queued_by_kueue && !annotations[api::kAdmittedAnnotation];
  return Job{.uid = state.uid,
             .resource_version = state.resource_version,
             .created = state.created,
             .pods = model::PodsAtOnce(spec),
             .awaits_admission = awaits,
             .suspended = state.suspended,
             .placing_again = state.placing_again,
             .drained = HasCondition(job, "Suspended", "status", "True") &&
                        job["status"]["active"].Integer().value_or(0) == 0,
             .refused = Split(annotations[api::kRefusedAnnotation].String(), ','),
             .group = labels[api::kGroupLabel].String(),
             .told = annotations[api::kMessageAnnotation].String(),
             .ask = ParseAsk(job, spec["template"], awaits)};
}

}  // namespace weir::steering
