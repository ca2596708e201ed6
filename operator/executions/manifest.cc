#include "operator/executions/manifest.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "operator/api/names.h"

namespace weir::executions {
namespace {

// The template is the user's, and of any shape until the API server has judged it. A part of the
// wrong type is left alone, for the server to report. Gives null for such a part.
Json* Child(Json* parent, std::string_view key, Json empty = Json::object()) {
  if (parent == nullptr || !parent->is_object()) return nullptr;
  Json& child = (*parent)[key];
  if (child.is_null()) child = empty;
  return child.type() == empty.type() ? &child : nullptr;
}

// The kubelet would expand $(NAME) in a variable's value.
std::string Literal(std::string_view text) {
  std::string literal;
  for (const char c : text) literal.append(c == '$' ? 2 : 1, c);
  return literal;
}

// Weir's go first, so that the user's own can refer to them or replace them.
void AddVariables(Json& container, const StringMap& variables) {
  Json* env = Child(&container, "env", Json::array());
  if (env == nullptr) return;
  Json merged = Json::array();
  for (const auto& [name, value] : variables) {
    auto same_name = [&](const Json& entry) { return JsonView(entry)["name"].String() == name; };
    if (std::ranges::none_of(*env, same_name)) {
      merged.push_back({{"name", name}, {"value", Literal(value)}});
    }
  }
  merged.insert(merged.end(), env->begin(), env->end());
  *env = std::move(merged);
}

Json JobSpec(const api::ScaledJob& owner, const StringMap& variables) {
  Json spec = Json::parse(owner.job.json);
  Json* pod = Child(&spec, "template");
  if (Json* labels = Child(Child(pod, "metadata"), "labels")) {
    (*labels)[api::kScaledJobLabel] = owner.name;
  }
  if (Json* annotations = owner.protect ? Child(Child(pod, "metadata"), "annotations") : nullptr) {
    annotations->emplace("karpenter.sh/do-not-disrupt", "true");
    annotations->emplace("cluster-autoscaler.kubernetes.io/safe-to-evict", "false");
  }
  Json* pod_spec = Child(pod, "spec");
  if (Json* policy = Child(pod_spec, "restartPolicy", ""); policy != nullptr && *policy == "") {
    *policy = "OnFailure";
  }
  for (const char* list : {"initContainers", "containers"}) {
    Json* containers = Child(pod_spec, list, Json::array());
    if (containers == nullptr || variables.empty()) continue;
    for (Json& container : *containers) AddVariables(container, variables);
  }
  return spec;
}

void SendToGroup(const api::Group& group, Json& spec) {
  Json* pod_spec = Child(Child(&spec, "template"), "spec");
  if (Json* selector = Child(pod_spec, "nodeSelector")) selector->update(Json(group.selector));
  for (const model::Taint& taint : group.taints) {
    if (Json* tolerations = Child(pod_spec, "tolerations", Json::array())) {
      tolerations->push_back(
          {{"key", taint.key}, {"value", taint.value}, {"effect", taint.effect}});
    }
  }
}

}  // namespace

std::string JobManifest(const api::ScaledJob& owner, std::string_view name,
                        std::string_view trigger, const api::Group* group) {
  Json labels = owner.job_labels;
  labels.emplace("app.kubernetes.io/name", owner.name);
  labels.emplace("app.kubernetes.io/part-of", owner.name);
  labels["app.kubernetes.io/managed-by"] = "weir";
  labels[api::kScaledJobLabel] = owner.name;
  Json spec = JobSpec(owner, {{"WEIR_SCALED_JOB", owner.name},
                              {"WEIR_EXECUTION", std::string(name)},
                              {"WEIR_TRIGGER", std::string(trigger)}});
  if (group != nullptr) {
    SendToGroup(*group, spec);
    for (Json* target : {&labels, Child(Child(Child(&spec, "template"), "metadata"), "labels")}) {
      if (target == nullptr) continue;
      (*target)[api::kPoolLabel] = owner.pool;
      (*target)[api::kGroupLabel] = group->name;
    }
  }
  Json annotations = owner.job_annotations;
  annotations[api::kRevisionAnnotation] = owner.revision;
  const Json reference = {{"apiVersion", api::kApiVersion},
                          {"kind", "ScaledJob"},
                          {"name", owner.name},
                          {"uid", owner.uid},
                          {"controller", true}};
  return DumpJson({{"apiVersion", "batch/v1"},
                   {"kind", "Job"},
                   {"metadata",
                    {{"name", name},
                     {"labels", std::move(labels)},
                     {"annotations", std::move(annotations)},
                     {"ownerReferences", Json::array({reference})}}},
                   {"spec", std::move(spec)}});
}

std::string TemplateCheckManifest(const api::ScaledJob& owner, std::string_view name) {
  return DumpJson({{"apiVersion", "batch/v1"},
                   {"kind", "Job"},
                   {"metadata", {{"name", name}}},
                   {"spec", JobSpec(owner, {})}});
}

std::string PodManifest(const api::ScaledJob& owner, std::string_view name) {
  Json pod = JobSpec(owner, {})["template"];
  pod["apiVersion"] = "v1";
  pod["kind"] = "Pod";
  pod["metadata"]["name"] = name;
  pod["metadata"].erase("namespace");
  return DumpJson(pod);
}

}  // namespace weir::executions
