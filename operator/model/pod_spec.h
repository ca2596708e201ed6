#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/text.h"
#include "operator/model/resources.h"

namespace weir::model {

struct Toleration {
  std::string key;         // empty: every key
  bool any_value = false;  // the operator Exists
  std::string value;
  std::string effect;  // empty: every effect
  std::optional<int64_t> seconds;

  bool operator==(const Toleration&) const = default;
};

// One of a node affinity term's matchExpressions or matchFields.
struct NodeRequirement {
  enum class Operator { kIn, kNotIn, kExists, kDoesNotExist, kGt, kLt, kUnknown };

  std::string key;
  Operator op = Operator::kIn;
  std::vector<std::string> values;
  bool on_name = false;  // from matchFields, whose only key is metadata.name

  bool operator==(const NodeRequirement&) const = default;
};

// As a manifest spells it: "NotIn".
std::string_view Name(NodeRequirement::Operator op);

// A node must meet all of it. An empty term matches no node.
using AffinityTerm = std::vector<NodeRequirement>;

inline constexpr std::string_view kEveryAddress = "0.0.0.0";

// Pods with the same value of this label keep off each other's nodes by anti-affinity.
inline constexpr std::string_view kExclusiveLabel = "weir.dev/exclusive";

// What only one pod on a node can have. Port 0 stands for placement.exclusive, and then has the
// label's value as its protocol.
struct HostPort {
  int port = 0;
  std::string protocol = "TCP";
  std::string address{kEveryAddress};

  bool operator==(const HostPort&) const = default;
};

struct Requirements {
  Quantities requests;
  Quantities limits;

  bool operator==(const Requirements&) const = default;
};

struct Container {
  enum class Role { kMain, kInit, kSidecar };

  std::string name;
  Role role = Role::kMain;
  Requirements resources;

  bool operator==(const Container&) const = default;
};

// What scheduling looks at.
struct PodSpec {
  std::string node_name;
  StringMap node_selector;
  std::optional<std::vector<AffinityTerm>> affinity;  // required; a node must match one term
  std::vector<Toleration> tolerations;
  std::vector<HostPort> host_ports;
  Resources requests;  // what the pod takes of a node: TotalRequests of the three below

  std::vector<Container> containers;  // init containers first, in their order
  Requirements pod_level;
  Quantities overhead;
  int64_t priority = 0;  // admission sets it from priorityClassName

  bool operator==(const PodSpec&) const = default;
};

// Also applies the API server's defaults for pods, so that a bare template gives a fair answer.
PodSpec ParsePodSpec(JsonView spec);

// The scheduler's sum over containers, init containers, sidecars, pod-level requests and overhead.
Resources TotalRequests(const PodSpec& pod);

}  // namespace weir::model
