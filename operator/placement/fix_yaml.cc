#include "operator/placement/fix_yaml.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <initializer_list>

#include <yaml-cpp/emitter.h>

#include "base/text.h"

namespace weir::placement {
namespace {

using model::PodSpec;
using YAML::Emitter;

// Quotes whatever kubectl would otherwise read as a number, a boolean or null.
void Text(Emitter& out, const std::string& text) {
  constexpr auto kKeywords =
      std::to_array<std::string_view>({"y", "n", "yes", "no", "on", "off", "true", "false"});
  if (text.empty() || std::isalpha(static_cast<unsigned char>(text.front())) == 0 ||
      std::ranges::find(kKeywords, Lowercase(text)) != kKeywords.end()) {
    out << YAML::DoubleQuoted;
  }
  out << text;
}

void Field(Emitter& out, const std::string& key, const std::string& value) {
  Text(out, key);
  Text(out, value);
}

// Writes the body as the value at a path of keys.
void Under(Emitter& out, std::initializer_list<const char*> path, const auto& body) {
  for (const char* key : path) out << YAML::BeginMap << key;
  body();
  for (size_t i = 0; i < path.size(); ++i) out << YAML::EndMap;
}

void EmitSelector(Emitter& out, const StringMap& before, const StringMap& after) {
  out << "nodeSelector" << YAML::BeginMap;
  for (const auto& entry : before) {
    if (const auto kept = after.find(entry.first); kept != after.end()) {
      Field(out, entry.first, kept->second);
    } else {
      Text(out, entry.first);
      out << YAML::Null << YAML::Comment("remove this key");
    }
  }
  out << YAML::EndMap;
}

void EmitRequirements(Emitter& out, const model::AffinityTerm& term, bool on_name) {
  if (std::ranges::count(term, on_name, &model::NodeRequirement::on_name) == 0) return;
  out << (on_name ? "matchFields" : "matchExpressions") << YAML::BeginSeq;
  for (const model::NodeRequirement& requirement : term) {
    if (requirement.on_name != on_name) continue;
    out << YAML::BeginMap;
    Field(out, "key", requirement.key);
    Field(out, "operator", std::string(Name(requirement.op)));
    if (!requirement.values.empty()) {
      out << "values" << YAML::Flow << YAML::BeginSeq;
      for (const std::string& value : requirement.values) Text(out, value);
      out << YAML::EndSeq;
    }
    out << YAML::EndMap;
  }
  out << YAML::EndSeq;
}

void EmitAffinity(Emitter& out, const PodSpec& pod) {
  out << "affinity";
  Under(out, {"nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"}, [&] {
    if (!pod.affinity) {
      out << YAML::Null << YAML::Comment("remove this key");
      return;
    }
    out << YAML::BeginMap << "nodeSelectorTerms" << YAML::BeginSeq;
    for (const model::AffinityTerm& term : *pod.affinity) {
      out << YAML::BeginMap;
      EmitRequirements(out, term, /*on_name=*/false);
      EmitRequirements(out, term, /*on_name=*/true);
      out << YAML::EndMap;
    }
    out << YAML::EndSeq << YAML::EndMap;
  });
}

bool AddedByAdmission(const model::Toleration& toleration) {
  return toleration.seconds == 300 && (toleration.key == "node.kubernetes.io/not-ready" ||
                                       toleration.key == "node.kubernetes.io/unreachable");
}

void EmitTolerations(Emitter& out, const std::vector<model::Toleration>& tolerations) {
  out << "tolerations" << YAML::BeginSeq;
  for (const model::Toleration& toleration : tolerations) {
    if (AddedByAdmission(toleration)) continue;
    out << YAML::BeginMap;
    if (!toleration.key.empty()) Field(out, "key", toleration.key);
    Field(out, "operator", toleration.any_value ? "Exists" : "Equal");
    if (!toleration.value.empty()) Field(out, "value", toleration.value);
    if (!toleration.effect.empty()) Field(out, "effect", toleration.effect);
    if (toleration.seconds) out << "tolerationSeconds" << *toleration.seconds;
    out << YAML::EndMap;
  }
  out << YAML::EndSeq;
}

void EmitChanged(Emitter& out, const char* key, const model::Quantities& before,
                 const model::Quantities& after) {
  if (before == after) return;
  out << key << YAML::BeginMap;
  for (const auto& [name, amount] : model::ToResources(after)) {
    if (before.at(name) != after.at(name)) Field(out, name, model::FormatAmount(name, amount));
  }
  out << YAML::EndMap;
}

void EmitResources(Emitter& out, const model::Requirements& before,
                   const model::Requirements& after) {
  out << "resources" << YAML::BeginMap;
  EmitChanged(out, "requests", before.requests, after.requests);
  EmitChanged(out, "limits", before.limits, after.limits);
  out << YAML::EndMap;
}

void EmitContainers(Emitter& out, const PodSpec& before, const PodSpec& after, bool init) {
  bool begun = false;
  for (size_t i = 0; i < after.containers.size(); ++i) {
    const model::Container& container = after.containers[i];
    const bool is_init = container.role != model::Container::Role::kMain;
    if (is_init != init || container == before.containers[i]) continue;
    if (!begun) out << (init ? "initContainers" : "containers") << YAML::BeginSeq;
    begun = true;
    out << YAML::BeginMap;
    Field(out, "name", container.name);
    out << YAML::Comment("keep its other fields");
    EmitResources(out, before.containers[i].resources, container.resources);
    out << YAML::EndMap;
  }
  if (begun) out << YAML::EndSeq;
}

}  // namespace

std::string FixYaml(const PodSpec& before, const PodSpec& after) {
  Emitter out;
  out.SetNullFormat(YAML::LowerNull);
  Under(out, {"spec", "jobTargetRef", "template", "spec"}, [&] {
    out << YAML::BeginMap;
    if (before.node_selector != after.node_selector) {
      EmitSelector(out, before.node_selector, after.node_selector);
    }
    if (before.affinity != after.affinity) EmitAffinity(out, after);
    if (before.tolerations != after.tolerations) EmitTolerations(out, after.tolerations);
    if (before.pod_level != after.pod_level) EmitResources(out, before.pod_level, after.pod_level);
    EmitContainers(out, before, after, /*init=*/true);
    EmitContainers(out, before, after, /*init=*/false);
    out << YAML::EndMap;
  });
  return fmt::format("{}\n", out.c_str());
}

}  // namespace weir::placement
