#include "operator/controllers/pools/placeholders.h"

#include <nlohmann/json.hpp>

#include "base/backoff.h"
#include "base/digest.h"
#include "operator/controllers/calls.h"
#include "operator/model/bound_pod.h"

namespace weir::controllers {
namespace {

constexpr kube::Resource kDeployments{"apps/v1", "deployments", "Deployment"};
constexpr Duration kCheckEvery = 1min;

Json PodSpec(const api::Group& group, const Json& labels, const Options& options) {
  Json tolerations = Json::array();
  for (const model::Taint& taint : group.taints) {
    tolerations.push_back({{"key", taint.key}, {"value", taint.value}, {"effect", taint.effect}});
  }
  const Json apart = {{"topologyKey", "kubernetes.io/hostname"},
                      {"labelSelector", {{"matchLabels", labels}}}};
  const Json container = {
      {"name", "placeholder"},
      {"image", options.placeholder_image},
      {"securityContext",
       {{"allowPrivilegeEscalation", false}, {"capabilities", {{"drop", Json::array({"ALL"})}}}}}};
  return {{"nodeSelector", group.selector},
          {"tolerations", tolerations},
          {"affinity",
           {{"podAntiAffinity",
             {{"requiredDuringSchedulingIgnoredDuringExecution", Json::array({apart})}}}}},
          {"priorityClassName", options.placeholder_priority_class},
          {"automountServiceAccountToken", false},
          {"terminationGracePeriodSeconds", 0},
          {"securityContext",
           {{"runAsNonRoot", true}, {"seccompProfile", {{"type", "RuntimeDefault"}}}}},
          {"containers", Json::array({container})}};
}

// The name covers the template, so an edit replaces the Deployment and never rolls it out.
Json Deployment(const api::WorkerPool& pool, const api::Group& group, int64_t replicas,
                const Options& options) {
  const Json labels = {{model::kPlaceholderLabel, pool.name}, {api::kGroupLabel, group.name}};
  const Json pod = {{"metadata", {{"labels", labels}}}, {"spec", PodSpec(group, labels, options)}};
  const Json owner = {{"apiVersion", api::kApiVersion},
                      {"kind", "WorkerPool"},
                      {"name", pool.name},
                      {"uid", pool.uid}};
  return {{"metadata",
           {{"name", fmt::format("placeholder-{}-{}", group.name,
                                 ShortDigest(pool.uid + DumpJson(pod), 8))},
            {"labels", labels},
            {"ownerReferences", Json::array({owner})}}},
          {"spec",
           {{"replicas", replicas}, {"selector", {{"matchLabels", labels}}}, {"template", pod}}}};
}

}  // namespace

void Placeholders::Keep(const std::shared_ptr<const api::WorkerPool>& spec,
                        const api::PoolStatus& status, Time now) {
  if (!task_.empty() || handle_.context.options.dry_run) return;
  Counts counts;
  for (const api::GroupStatus& group : status.groups) {
    if (group.placeholders > 0) counts[group.name] = group.placeholders;
  }
  if (counts == last_counts_ && spec->generation == last_generation_) {
    if (counts.empty() && failures_ == 0) return;
    const Duration wait = failures_ > 0 ? Backoff(failures_, 1s, kCheckEvery) : kCheckEvery;
    if (const Time due = DueAfter(last_attempt_, wait, now); now < due) {
      handle_.WakeAt(due);
      return;
    }
  }
  last_counts_ = counts;
  last_generation_ = spec->generation;
  task_.Spawn(Run(spec, std::move(counts)));
}

Task<> Placeholders::Run(std::shared_ptr<const api::WorkerPool> spec, Counts counts) {
  const Result<> outcome = co_await Apply(*spec, counts);
  last_attempt_ = Now();
  failures_ = outcome ? 0 : failures_ + 1;
  trouble_ = outcome ? "" : outcome.error().message;
  handle_.Wake();
}

Task<Result<>> Placeholders::Apply(const api::WorkerPool& spec, const Counts& counts) {
  kube::Client& client = handle_.context.client;
  const Options& options = handle_.context.options;
  const std::string& ns = options.placeholder_namespace;
  const std::string doing = "cannot keep placeholder pods";
  const kube::ApiResult list = co_await client.Send(
      {.path =
           fmt::format("{}?labelSelector={}", kDeployments.CollectionPath(ns),
                       PercentEncode(fmt::format("{}={}", model::kPlaceholderLabel, spec.name)))});
  if (!list) {
    // An operator that may not have any has none to remove.
    if (counts.empty() && list.error().code == 403) co_return Result<>();
    co_return Fail("{}: {}", doing, list.error().message);
  }
  std::map<std::string, Json> missing;
  for (const auto& [group, count] : counts) {
    const Json deployment = Deployment(spec, *spec.FindGroup(group), count, options);
    missing[JsonView(deployment)["metadata"]["name"].String()] = deployment;
  }
  for (JsonView present : (*list)["items"].Items()) {
    const std::string name = present["metadata"]["name"].String();
    const std::string path = kDeployments.ObjectPath({ns, name});
    const auto wanted = missing.extract(name);
    if (!wanted) {
      WEIR_CO_CHECK(co_await Call(client, doing, {.method = kube::Method::kDelete, .path = path}));
    } else if (const auto replicas = JsonView(wanted.mapped())["spec"]["replicas"].Integer();
               replicas != present["spec"]["replicas"].Integer()) {
      WEIR_CO_CHECK(co_await Call(
          client, doing,
          MergePatch(path, fmt::format(R"({{"spec":{{"replicas":{}}}}})", *replicas))));
    }
  }
  for (const auto& [name, deployment] : missing) {
    WEIR_CO_CHECK(co_await Call(client, doing,
                                {.method = kube::Method::kPost,
                                 .path = kDeployments.CollectionPath(ns),
                                 .body = DumpJson(deployment)}));
  }
  co_return Result<>();
}

}  // namespace weir::controllers
