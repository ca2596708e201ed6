#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "operator/pools/sizer.h"
#include "tests/unit/pools/scene.h"

namespace weir::pools {
namespace {

using api::Allocation;
using model::Reason;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Scene {
  explicit Scene(std::vector<api::Group> groups) : spec{.name = "p", .groups = std::move(groups)} {
    for (const api::Group& group : spec.groups) {
      snapshot.providers[group.name] = {.names_nodes = true};
    }
  }

  model::Node AddNode(const std::string& name, size_t group = 0) {
    model::Node node = MakeNode(name, spec.groups[group], kStart - 1h);
    cluster.SetNode(node);
    ++snapshot.providers[spec.groups[group].name].replicas;
    return node;
  }

  Plan After(Duration delay) {
    snapshot.now += delay;
    return Decide(snapshot, memory);
  }

  std::vector<int64_t> Starting() {
    std::vector<int64_t> nodes;
    for (const auto& group : After(0s).status.groups) nodes.push_back(group.counts.starting);
    return nodes;
  }

  api::WorkerPool spec;
  placement::Cluster cluster;
  Memory memory;
  Snapshot snapshot{.spec = spec, .cluster = cluster, .now = kStart};
};

TEST(Growth, BestFitTakesTheCheapestSet) {
  struct Case {
    int waiting;
    std::vector<int64_t> nodes;
  };
  for (const Case& c : {Case{1, {1, 0}}, {8, {2, 0}}, {9, {0, 1}}, {17, {1, 1}}, {32, {0, 2}}}) {
    Scene scene({MakeGroup("small", 4, 10, 1), MakeGroup("large", 16, 10, 2.5)});
    scene.snapshot.claims = {MakeClaim("a", 1, c.waiting)};
    EXPECT_EQ(scene.Starting(), c.nodes) << c.waiting << " waiting";
  }
}

TEST(Growth, EachStrategyHasItsFavourite) {
  for (const auto& [allocation, nodes] :
       {std::pair(Allocation::kBestFit, std::vector<int64_t>{0, 1, 0, 0}),
        {Allocation::kBestFitProgressive, {0, 1, 0, 0}},
        {Allocation::kOrdered, {1, 0, 0, 0}},
        {Allocation::kSpotCapacityOptimized, {0, 0, 0, 1}}}) {
    Scene scene({MakeGroup("first", 8), MakeGroup("smallest", 2), MakeGroup("flaky", 4),
                 MakeGroup("calm", 8)});
    scene.spec.allocation = allocation;
    scene.spec.groups[2].tier = scene.spec.groups[3].tier = api::Tier::kLowPriority;
    scene.AddNode("lost", 2);
    scene.After(0s);
    scene.cluster.RemoveNode("lost");
    scene.snapshot.providers["flaky"].replicas = 0;
    scene.snapshot.claims = {MakeClaim("a", 1, 1)};
    EXPECT_EQ(scene.Starting(), nodes);
  }
}

TEST(Growth, NodesOnTheirWayAreCounted) {
  Scene scene({MakeGroup("g", 4)});
  scene.snapshot.claims = {MakeClaim("a", 2, 6)};
  model::Node joining = scene.AddNode("joining");
  joining.created = kStart;
  joining.taints = {{"node.kubernetes.io/not-ready", "", "NoSchedule"}};
  scene.cluster.SetNode(joining);
  scene.snapshot.providers["g"].replicas = 2;
  const Plan plan = scene.After(0s);
  EXPECT_EQ(plan.orders[0].replicas, 3);
  EXPECT_EQ(plan.grants[0].total(), 0);
  EXPECT_THAT(scene.After(37s).grants[0].blockers[0].message,
              HasSubstr("3 nodes starting for 35s"));
}

TEST(Growth, OnlyBestFitWaitsForEver) {
  for (const Allocation allocation : {Allocation::kBestFit, Allocation::kBestFitProgressive}) {
    Scene scene({MakeGroup("small", 4), MakeGroup("large", 8)});
    scene.spec.allocation = allocation;
    scene.snapshot.claims = {MakeClaim("a", 1, 1)};
    scene.snapshot.providers["small"].replicas = *scene.After(0s).orders[0].replicas;
    EXPECT_TRUE(scene.After(14min).orders[1].empty());
    const Plan plan = scene.After(2min);
    const bool moves = allocation != Allocation::kBestFit;
    EXPECT_EQ(plan.orders[0].replicas, moves ? std::optional(0) : std::nullopt);
    EXPECT_EQ(plan.orders[1].replicas, moves ? std::optional(1) : std::nullopt);
  }
}

TEST(Growth, AJobWaitsForAllOfItsNodes) {
  Scene scene({MakeGroup("g", 4, 3)});
  scene.AddNode("n");
  scene.snapshot.claims = {MakeClaim("a", 4, 1)};
  scene.snapshot.claims[0].pods_per_job = 3;
  EXPECT_EQ(scene.After(0s).orders[0].replicas, 3);
  EXPECT_EQ(scene.After(0s).grants[0].total(), 0);
  scene.snapshot.claims[0].pods_per_job = 4;
  EXPECT_THAT(scene.After(0s).grants[0].blockers[0].message, HasSubstr("3 of a Job's 4 pods"));
}

TEST(Growth, WhatDaemonsTakeIsRememberedAtZero) {
  Scene scene({MakeGroup("g", 4)});
  scene.AddNode("n");
  scene.cluster.AddPod({.node = "n", .requests = {{"cpu", 500}}, .daemon = true});
  scene.After(0s);
  scene.cluster.RemoveNode("n");
  scene.snapshot.providers["g"].replicas = 0;
  scene.snapshot.claims = {MakeClaim("a", 4, 1)};
  const Plan plan = scene.After(1s);
  EXPECT_TRUE(plan.orders[0].empty());
  EXPECT_EQ(plan.grants[0].blockers[0].reason, Reason::kTooLargeForPool);
  EXPECT_THAT(plan.grants[0].blockers[0].message, HasSubstr("3500m CPU"));
}

TEST(Sharing, ByPriorityThenToWhoeverHasFewestThenToTheOverdue) {
  Scene scene({MakeGroup("g", 64)});
  scene.AddNode("n");
  scene.spec.max_executions = 9;
  auto& claims = scene.snapshot.claims;
  claims = {MakeClaim("has", 1, 9), MakeClaim("lacks", 1, 9), MakeClaim("urgent", 1, 3, 10)};
  claims[0].groups["g"].executions = 2;
  auto granted = [&](Duration delay) {
    const Plan plan = scene.After(delay);
    return std::vector{plan.grants[0].total(), plan.grants[1].total(), plan.grants[2].total()};
  };
  EXPECT_THAT(granted(0s), ElementsAre(1, 3, 3));
  claims[2].waiting = 100;
  EXPECT_THAT(granted(0s), ElementsAre(0, 0, 7));
  EXPECT_THAT(granted(15min), ElementsAre(0, 1, 6));
}

TEST(Sharing, ANodeIsLeftToEmptyForALargePodUnlessItNeverWill) {
  for (const bool batch : {true, false}) {
    Scene scene({MakeGroup("g", 4, 1)});
    scene.AddNode("n");
    scene.cluster.AddPod({.node = "n", .requests = {{"cpu", 1000}}, .batch = batch});
    scene.snapshot.claims = {MakeClaim("large", 4, 1), MakeClaim("small", 1, 9)};
    EXPECT_EQ(scene.After(0s).grants[1].total(), batch ? 0 : 3);
  }
}

TEST(Shrinking, CordonsThenReleasesAndKeepsTheMinimum) {
  Scene scene({MakeGroup("g", 4)});
  scene.spec.groups[0].min_nodes = 2;
  model::Node first = scene.AddNode("a");
  scene.AddNode("b");
  scene.AddNode("busy");
  scene.cluster.AddPod(MakePod("busy", 1));
  EXPECT_EQ(scene.After(0s).reconsider_at, kStart + 10min);
  EXPECT_THAT(scene.After(10min).orders[0].cordon, ElementsAre("a"));

  first.cordoned = true;
  first.drained_by = "p";
  scene.cluster.SetNode(first);
  EXPECT_TRUE(scene.After(0s).orders[0].empty());
  const Order order = scene.After(2s).orders[0];
  EXPECT_THAT(order.release, ElementsAre("a"));
  EXPECT_EQ(order.replicas, 2);

  scene.cluster.AddPod(MakePod("a", 1));
  EXPECT_THAT(scene.After(0s).orders[0].uncordon, ElementsAre("a"));
}

TEST(Shrinking, SomeoneElsesCordonIsLeftAlone) {
  Scene scene({MakeGroup("g", 4, 1)});
  model::Node node = scene.AddNode("n");
  node.cordoned = true;
  scene.cluster.SetNode(node);
  scene.After(0s);
  EXPECT_TRUE(scene.After(1h).orders[0].empty());
}

TEST(Shares, AddUpInsideTheLimitsAndBecomePlaceholders) {
  Scene scene({MakeGroup("g", 4)});
  scene.spec.groups[0].target.reset();
  scene.spec.limits = {{"cpu", 12'000}};
  scene.snapshot.claims = {MakeClaim("a", 2, 9), MakeClaim("b", 2, 9)};
  for (Claim& claim : scene.snapshot.claims) claim.share = api::Targets{.dedicated = 2};
  const Plan plan = scene.After(0s);
  EXPECT_EQ(plan.status.groups[0].placeholders, 3);
  EXPECT_EQ(plan.grants[0].total(), 4);
  EXPECT_EQ(plan.grants[1].total(), 2);
}

TEST(Sizer, AFailedRunKeepsTheTargetsAndEvictsNothing) {
  auto sizing = [](const std::string& text) {
    return api::Sizing{.formula = *formula::Parse(text), .formula_text = text};
  };
  const api::Sizing good = sizing(
      "$TargetDedicatedNodes = $PendingCores + $QueueLength; $NodeDeallocationOption = requeue;");
  const api::Sizing bad = sizing("$TargetDedicatedNodes = $CPUPercent;");
  const Scene scene({MakeGroup("g", 4)});
  Sizer sizer;
  sizer.Advance(bad, {}, scene.spec, {}, {.dedicated = 3}, kStart);
  EXPECT_EQ(sizer.targets(bad, {}).dedicated, 3);
  sizer.Advance(good, {.queued = 1, .queue_length = 5, .millicores = 2000}, scene.spec, {}, {},
                kStart);
  EXPECT_TRUE(sizer.evicts());
  sizer.Advance(bad, {}, scene.spec, {}, {}, kStart);
  EXPECT_EQ(sizer.targets(bad, {}).dedicated, 7);
  EXPECT_THAT(sizer.last_run()->error, HasSubstr("Line 1"));
  EXPECT_FALSE(sizer.evicts());
}

TEST(Api, StatusReadsBackAsItWasWritten) {
  Scene scene({MakeGroup("g", 4)});
  scene.AddNode("n");
  scene.memory.groups["g"].losses = {kStart};
  scene.snapshot.claims = {MakeClaim("a", 3, 20)};
  api::PoolStatus status = scene.After(1500ms).status;
  status.ready = {"Ready", "True", "Ready", "", kStart};
  status.counts.millicores = 7820;
  status.formula = status.users[0].formula = {kStart, "x=1", "no", {1, 2}};
  const Json json = Json::parse(api::ToJson(status).dump());
  EXPECT_EQ(api::ParsePoolStatus(json), status);
}

TEST(Api, NamesWhatASchemaCannotCheck) {
  const Json good = Json::parse(R"({"spec": {"limits": {"cpu": 0}, "groups": [
    {"name": "a", "nodeSelector": {"k": "a"}, "capacity": {"cpu": 8, "memory": "1Gi"}},
    {"name": "b", "nodeSelector": {"k": "b"}, "capacity": {"cpu": 8, "memory": "1Gi"}}]}})");
  EXPECT_THAT(api::ParseWorkerPool(good).errors, IsEmpty());
  EXPECT_THAT(api::ParseWorkerPool(good).limits, ElementsAre(testing::Pair("cpu", 0)));
  for (const auto& [path, value, error] :
       {std::tuple("/spec/limits/cpus", "4", "spec.limits.cpus: is in no group's capacity"),
        {"/spec/limits/cpu", "four", "spec.limits.cpu: \"four\" is not a quantity"},
        {"/spec/groups/0/capacity/memory", "0", "spec.groups[0].capacity.memory"},
        {"/spec/groups/0/allocatable/cpu", "9", "more than the capacity"},
        {"/spec/groups/1/nodeSelector/k", "a", "from those of group a"},
        {"/spec/provisioningTimeout", "0s", "at least 1s"},
        {"/spec/autoScale/formula", "x = ;", "spec.autoScale.formula: Line 1, Col 5"}}) {
    Json bad = good;
    bad[Json::json_pointer(path)] = value;
    EXPECT_THAT(api::ParseWorkerPool(bad).errors, ElementsAre(HasSubstr(error)));
  }
}

}  // namespace
}  // namespace weir::pools
