#include "operator/placement/fit.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include <yaml-cpp/yaml.h>

#include "tests/unit/placement/builders.h"

namespace weir::placement {
namespace {

using model::AffinityTerm;
using model::BoundPod;
using model::HostPort;
using model::Node;
using model::NodeRequirement;
using model::PodSpec;
using model::Toleration;
using enum NodeRequirement::Operator;

Outcome OutcomeOn(const PodSpec& pod, const Node& node, const std::vector<BoundPod>& bound = {}) {
  return Judge(pod, MakeCluster({node}, bound).nodes().at(node.name)).outcome;
}

int64_t Copies(const PodSpec& pod, const Cluster& cluster) {
  int64_t copies = 0;
  for (const auto& [name, state] : cluster.nodes()) copies += Judge(pod, state).copies;
  return copies;
}

TEST(Fit, MatchesTolerationsToTaints) {
  const Node node = MakeNode("n", 1000, kGi, {}, {{"for", "batch", "NoSchedule"}});
  const auto tolerated = [&](Toleration toleration) {
    return OutcomeOn({.tolerations = {std::move(toleration)}}, node) == Outcome::kFits;
  };
  EXPECT_TRUE(tolerated({"for", false, "batch", "NoSchedule"}));
  EXPECT_TRUE(tolerated({"for", false, "batch", ""}));
  EXPECT_TRUE(tolerated({"for", true}));
  EXPECT_TRUE(tolerated({"", true}));
  EXPECT_FALSE(tolerated({"for", false, ""}));
  EXPECT_FALSE(tolerated({"for", true, "", "NoExecute"}));
  EXPECT_FALSE(tolerated({"other", true}));
}

TEST(Fit, KeepsOffCordonedNodes) {
  Node node = MakeNode("n");
  node.cordoned = true;
  EXPECT_EQ(OutcomeOn({}, node), Outcome::kNever);
  EXPECT_EQ(OutcomeOn({.tolerations = {{"node.kubernetes.io/unschedulable", true}}}, node),
            Outcome::kFits);
}

TEST(Fit, LetsAPodThatNamesItsNodeBypassTheScheduler) {
  Node node = MakeNode("n", 1000, kGi, {}, {{"a", "", "NoSchedule"}});
  node.cordoned = true;
  EXPECT_EQ(OutcomeOn({.node_name = "n"}, node), Outcome::kFits);
  EXPECT_EQ(OutcomeOn({.node_name = "other"}, node), Outcome::kNever);
  node.taints.push_back({"b", "", "NoExecute"});
  EXPECT_EQ(OutcomeOn({.node_name = "n"}, node), Outcome::kNever);
}

TEST(Fit, EvaluatesAffinity) {
  const Node node = MakeNode("n", 1000, kGi, {{"zone", "a"}, {"cores", "08"}});
  const auto matches = [&](std::vector<AffinityTerm> terms) {
    return OutcomeOn({.affinity = std::move(terms)}, node) == Outcome::kFits;
  };
  const std::vector<NodeRequirement> met = {
      {"zone", kIn, {"b", "a"}}, {"zone", kNotIn, {"b"}},
      {"disk", kNotIn, {""}},    {"zone", kExists},
      {"disk", kDoesNotExist},   {"cores", kGt, {"7"}},
      {"cores", kLt, {"10"}},    {"metadata.name", kIn, {"n"}, true}};
  const std::vector<NodeRequirement> unmet = {{"disk", kIn, {""}},
                                              {"zone", kNotIn, {"a"}},
                                              {"disk", kExists},
                                              {"zone", kDoesNotExist},
                                              {"cores", kGt, {"8"}},
                                              {"cores", kLt, {"8"}},
                                              {"zone", kLt, {"9"}},
                                              {"cores", kGt, {"1", "2"}},
                                              {"cores", kGt, {"-1"}},
                                              {"zone", kUnknown},
                                              {"metadata.name", kNotIn, {"n"}, true}};
  EXPECT_TRUE(matches({met}));
  for (const NodeRequirement& requirement : unmet) {
    EXPECT_FALSE(matches({{met[0], requirement}})) << requirement.key << Name(requirement.op);
    EXPECT_TRUE(matches({{requirement}, met}));
  }
  EXPECT_FALSE(matches({}));
  EXPECT_FALSE(matches({AffinityTerm()}));
}

TEST(Fit, FindsClashingHostPorts) {
  const auto outcome = [](const HostPort& wanted, const HostPort& held, bool daemon = false) {
    return OutcomeOn({.host_ports = {wanted}}, MakeNode("n"), {{"n", {}, {held}, daemon}});
  };
  EXPECT_EQ(outcome({80}, {80}), Outcome::kFull);
  EXPECT_EQ(outcome({80}, {80}, /*daemon=*/true), Outcome::kNever);
  EXPECT_EQ(outcome({80}, {80, "TCP", "10.0.0.1"}), Outcome::kFull);
  EXPECT_EQ(outcome({80, "TCP", "10.0.0.1"}, {80}), Outcome::kFull);
  EXPECT_EQ(outcome({80, "TCP", "10.0.0.1"}, {80, "TCP", "10.0.0.2"}), Outcome::kFits);
  EXPECT_EQ(outcome({80}, {80, "UDP"}), Outcome::kFits);
  EXPECT_EQ(outcome({80}, {81}), Outcome::kFits);
}

TEST(Fit, TellsNeverFromNotNow) {
  const Node node = MakeNode("n");
  const PodSpec whole = MakePod({{"cpu", 4000}});
  EXPECT_EQ(OutcomeOn(whole, node), Outcome::kFits);
  EXPECT_EQ(OutcomeOn(whole, node, {{"n", {{"cpu", 1}}}}), Outcome::kFull);
  EXPECT_EQ(OutcomeOn(whole, node, {{"n", {{"cpu", 1}}, {}, /*daemon=*/true}}), Outcome::kNever);
  EXPECT_EQ(OutcomeOn(MakePod({{"cpu", 4001}}), node), Outcome::kNever);
  EXPECT_EQ(OutcomeOn(MakePod({{"a.b/gpu", 1}}), node), Outcome::kNever);
  EXPECT_EQ(OutcomeOn(MakePod({{"memory", 1}}), node, {{"n", {{"cpu", 9000}}}}), Outcome::kFits);
}

TEST(Fit, CountsCopiesByTheScarcestThing) {
  const Cluster cluster = MakeCluster({MakeNode("n")}, {{"n", {{"cpu", 500}}}});
  EXPECT_EQ(Copies(MakePod({{"cpu", 1000}, {"memory", kGi}}), cluster), 3);
  EXPECT_EQ(Copies(MakePod({{"cpu", 1000}, {"memory", 8 * kGi}}), cluster), 2);
  EXPECT_EQ(Copies({.host_ports = {{80}}}, cluster), 1);
  EXPECT_EQ(Copies({}, cluster), 109);
}

TEST(Cluster, KeepsPodsThatPrecedeOrOutliveTheirNode) {
  const PodSpec pod = MakePod({{"cpu", 1000}});
  const BoundPod bound{"n", {{"cpu", 3000}}};
  Cluster cluster;
  cluster.AddPod(bound);
  EXPECT_FALSE(cluster.HasNode("n"));
  cluster.SetNode(MakeNode("n"));
  EXPECT_EQ(Copies(pod, cluster), 1);
  cluster.RemoveNode("n");
  EXPECT_FALSE(cluster.HasNode("n"));
  cluster.SetNode(MakeNode("n", 5000));
  EXPECT_EQ(Copies(pod, cluster), 2);
  cluster.RemoveNode("n");
  cluster.RemovePod(bound);
  cluster.SetNode(MakeNode("n"));
  EXPECT_EQ(Copies(pod, cluster), 4);
}

// Random inputs, from few enough values that they often meet.

template <class T>
T OneOf(std::vector<T> choices) {
  return *rc::gen::resize(100, rc::gen::elementOf(std::move(choices)));
}

int Below(int bound) { return *rc::gen::resize(100, rc::gen::inRange(0, bound)); }
std::string AnyKey() { return OneOf<std::string>({"zone", "a.b/disk", "y"}); }
std::string AnyValue() { return OneOf<std::string>({"a", "8", "true", "null", ""}); }
std::string AnyName() { return fmt::format("n{}", Below(4)); }

model::Resources AnyRequests() {
  return {{"cpu", OneOf<int64_t>({100, 1000, 3000})}, {"memory", OneOf<int64_t>({1, 3, 9}) * kGi}};
}

Node AnyNode() {
  Node node = MakeNode(AnyName(), OneOf<int64_t>({1930, 8000}), OneOf<int64_t>({7, 30}) * kGi + 99);
  node.allocatable["pods"] = OneOf<int64_t>({3, 20});
  for (int i = Below(3); i > 0; --i) node.labels[AnyKey()] = AnyValue();
  for (int i = Below(3); i > 0; --i) node.taints.push_back({AnyKey(), AnyValue(), "NoSchedule"});
  return node;
}

BoundPod AnyBoundPod() {
  BoundPod pod{.node = AnyName(), .requests = AnyRequests(), .daemon = Below(4) == 0};
  if (Below(3) == 0) pod.host_ports = {{80}};
  return pod;
}

PodSpec AnyPod() {
  PodSpec pod;
  for (int i = Below(3); i >= 0; --i) {
    pod.containers.push_back(MakeContainer(fmt::format("c{}", i), AnyRequests()));
    if (i > 0) pod.containers.back().role = static_cast<model::Container::Role>(1 + Below(2));
  }
  if (Below(4) == 0) pod.overhead = {{"cpu", model::Quantity::FromMillis(250)}};
  if (Below(4) == 0) pod.pod_level.requests = {{"cpu", model::Quantity::FromUnits(9)}};
  if (Below(4) == 0) pod.host_ports = {{80}};
  if (Below(2) == 0) pod.node_selector[AnyKey()] = AnyValue();
  for (int i = Below(4); i > 0; --i) pod.tolerations.push_back({AnyKey(), true});
  for (int i = Below(3); i > 0; --i) {
    if (!pod.affinity) pod.affinity.emplace();
    if (pod.affinity->empty() || Below(2) == 0) pod.affinity->emplace_back();
    pod.affinity->back().push_back(
        {AnyKey(), OneOf<NodeRequirement::Operator>({kIn, kNotIn, kGt}), {AnyValue()}});
  }
  pod.requests = model::TotalRequests(pod);
  return pod;
}

Cluster AnyCluster() {
  Cluster cluster;
  for (int i = Below(4); i >= 0; --i) cluster.SetNode(AnyNode());
  for (int i = Below(3); i > 0; --i) cluster.AddPod(AnyBoundPod());
  return cluster;
}

RC_GTEST_PROP(Fit, TakesExactlyAsManyCopiesAsItCounts, ()) {
  const PodSpec pod = AnyPod();
  Cluster cluster = AnyCluster();
  for (const auto& [name, state] : cluster.nodes()) {
    const Verdict first = Judge(pod, state);
    for (int64_t left = first.copies; left > 0; --left) {
      RC_ASSERT(Judge(pod, state).copies == left);
      cluster.AddPod({name, pod.requests, pod.host_ports});
    }
    RC_ASSERT(Judge(pod, state).outcome ==
              (first.outcome == Outcome::kNever ? Outcome::kNever : Outcome::kFull));
  }
}

RC_GTEST_PROP(Fit, CountsTheSameWithoutAVerdict, ()) {
  Node node = AnyNode();
  node.cordoned = Below(6) == 0;
  node.allocatable["example.com/gpu"] = 2;
  const Cluster cluster = MakeCluster({node}, {AnyBoundPod(), AnyBoundPod(), AnyBoundPod()});
  const NodeState& state = *cluster.Find(node.name);
  for (int i = 0; i < 10; ++i) {
    PodSpec pod = AnyPod();
    if (Below(6) == 0) pod.node_name = AnyName();
    if (Below(2) == 0) pod.tolerations.push_back({.any_value = true});
    if (Below(4) == 0) pod.requests["example.com/gpu"] = 1 + Below(3);
    RC_ASSERT(CountCopies(pod, node, state.load.all) == Judge(pod, state).copies);
  }
}

RC_GTEST_PROP(Cluster, ItsIndexesFindWhatAScanFinds, ()) {
  Cluster cluster;
  for (int step = 0; step < 12; ++step) {
    Below(4) == 0 ? cluster.RemoveNode(AnyName()) : cluster.SetNode(AnyNode());
  }
  const std::string key = AnyKey();
  std::unordered_map<const NodeState*, std::string_view> values;
  for (const auto& [name, state] : cluster.nodes()) {
    RC_ASSERT(cluster.Find(name) == &state);
    RC_ASSERT(cluster.sizes().at(&state) == Size::Of(state.node.allocatable));
    if (state.node.labels.contains(key)) values[&state] = state.node.labels.at(key);
    for (const StringMap& selector : {state.node.labels, AnyNode().labels}) {
      std::vector<const NodeState*> selected;
      for (const auto& [other_name, other] : cluster.nodes()) {
        if (std::ranges::includes(other.node.labels, selector)) selected.push_back(&other);
      }
      RC_ASSERT(cluster.Select(selector) == selected);
    }
  }
  RC_ASSERT(cluster.sizes().size() == cluster.nodes().size());
  RC_ASSERT(cluster.ValuesOf(key) == values);
}

RC_GTEST_PROP(Cluster, DependsOnWhatIsThereAndNotOnHowItCameAbout, ()) {
  Cluster changed;
  std::vector<BoundPod> pods;
  for (int step = 0; step < 30; ++step) {
    if (const int action = Below(5); action == 0) {
      changed.SetNode(AnyNode());
    } else if (action == 1) {
      changed.RemoveNode(AnyName());
    } else if (action == 2 && !pods.empty()) {
      const auto pod = pods.begin() + Below(static_cast<int>(pods.size()));
      changed.RemovePod(*pod);
      pods.erase(pod);
    } else {
      changed.AddPod(pods.emplace_back(AnyBoundPod()));
    }
  }
  for (const auto& [name, state] : changed.nodes()) {
    const Load fresh = MakeCluster({state.node}, pods).nodes().at(name).load;
    for (const auto part : {&Load::all, &Load::daemons}) {
      RC_ASSERT((state.load.*part).pods == (fresh.*part).pods);
      RC_ASSERT((state.load.*part).size == (fresh.*part).size);
      RC_ASSERT((state.load.*part).others == (fresh.*part).others);
      RC_ASSERT((state.load.*part).host_ports.size() == (fresh.*part).host_ports.size());
    }
  }
}

std::string TextOf(const YAML::Node& node) { return node ? node.as<std::string>() : ""; }

void FollowRequests(const YAML::Node& owner, model::Quantities& requests) {
  if (!owner["resources"]) return;
  for (const auto& entry : owner["resources"]["requests"]) {
    requests[TextOf(entry.first)] = model::ParseQuantity(TextOf(entry.second)).value();
  }
}

void FollowAffinity(const YAML::Node& required, PodSpec& pod) {
  pod.affinity.reset();
  if (required.IsNull()) return;
  pod.affinity.emplace();
  for (const auto& item : required["nodeSelectorTerms"]) {
    AffinityTerm& term = pod.affinity->emplace_back();
    for (const auto& expression : item["matchExpressions"]) {
      const std::string op = TextOf(expression["operator"]);
      term.push_back({TextOf(expression["key"]), op == "In" ? kIn : (op == "Gt" ? kGt : kNotIn),
                      expression["values"].as<std::vector<std::string>>()});
    }
  }
}

// Edits the pod as a reader of the fix would.
PodSpec Follow(const std::string& fix, PodSpec pod) {
  const YAML::Node spec = YAML::Load(fix)["spec"]["jobTargetRef"]["template"]["spec"];
  for (const auto& entry : spec["nodeSelector"]) {
    pod.node_selector.erase(TextOf(entry.first));
    if (!entry.second.IsNull()) pod.node_selector[TextOf(entry.first)] = TextOf(entry.second);
  }
  if (spec["affinity"]) {
    FollowAffinity(
        spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"], pod);
  }
  if (spec["tolerations"]) pod.tolerations.clear();
  for (const auto& item : spec["tolerations"]) {
    pod.tolerations.push_back({TextOf(item["key"]), TextOf(item["operator"]) == "Exists",
                               TextOf(item["value"]), TextOf(item["effect"])});
  }
  FollowRequests(spec, pod.pod_level.requests);
  for (const char* list : {"initContainers", "containers"}) {
    for (const auto& item : spec[list]) {
      auto found = std::ranges::find(pod.containers, TextOf(item["name"]), &model::Container::name);
      FollowRequests(item, found->resources.requests);
    }
  }
  pod.requests = model::TotalRequests(pod);
  return pod;
}

RC_GTEST_PROP(Diagnose, OffersOnlyFixesThatWork, ()) {
  const Cluster cluster = AnyCluster();
  const PodSpec pod = AnyPod();
  const auto before =
      Diagnose({.pod = pod, .wanted = 1}, &cluster).blocker.value_or(model::Cause());
  RC_PRE(!before.fix.empty());
  RC_LOG() << before.message << '\n' << before.fix;
  const auto after = Diagnose({.pod = Follow(before.fix, pod), .wanted = 1}, &cluster)
                         .blocker.value_or(model::Cause());
  RC_ASSERT(after.reason != model::Reason::kNoNodeFits);
}

RC_GTEST_PROP(Diagnose, AccountsForEveryPodAndNode, ()) {
  const Cluster cluster = AnyCluster();
  const Question question{.pod = AnyPod(), .unbound = Below(3), .wanted = Below(4)};
  const Diagnosis diagnosis = Diagnose(question, &cluster);
  const int64_t copies = Copies(question.pod, cluster);
  RC_ASSERT(diagnosis.room == std::clamp<int64_t>(copies - question.unbound, 0, question.wanted));
  RC_ASSERT(diagnosis.blocker.has_value() == (copies < question.unbound + question.wanted));
  size_t counted = 0;
  for (const GroupVerdict& group : diagnosis.groups) counted += group.count;
  RC_ASSERT(counted == cluster.nodes().size());
}

}  // namespace
}  // namespace weir::placement
