// The size is the number of nodes. There are 30 pods for each, and one execution for every five.

#include <algorithm>
#include <vector>

#include "operator/placement/diagnose.h"
#include "operator/pools/plan.h"
#include "operator/steering/patches.h"
#include "tests/bench/measure.h"
#include "tests/bench/scene.h"

namespace weir::bench {
namespace {

using benchmark::State;

int ExecutionsFor(const State& state) { return static_cast<int>(state.range() / 5); }

model::PodSpec PodOf(const api::ScaledJob& spec, Random& random) {
  return model::ParsePodSpec(MakeExecution(spec, 1, Stage::kGated, "", random).pod["spec"]);
}

// The work of Reservations::Reconcile and Steerer::Steer, up to the text of each request.
class SteeringPass {
 public:
  SteeringPass(const Scene& scene, int executions, int scaled_jobs) : cluster_(scene.cluster) {
    Random random = Seeded(2);
    std::vector<api::ScaledJob> owners;
    owners.reserve(scaled_jobs);
    for (int i = 0; i < scaled_jobs; ++i) owners.push_back(MakeScaledJob(i, random));
    for (int i = 0; i < executions; ++i) {
      const auto [job, pod] =
          MakeExecution(owners[i % scaled_jobs], 1 + i / scaled_jobs, Stage::kGated, "", random);
      jobs_.Add(job.root(), *steering::ParseJob(job.root()));
      pods_.Add(pod.root(), *steering::ParsePod(pod.root()));
    }
    Reserve(owners);
  }

  // Gives how many pods were sent to a node.
  int Run() const {
    const steering::Holdings holdings = steering::Allot({reservation_}, cluster_, kNow);
    benchmark::DoNotOptimize(steering::MarksToChange(holdings, cluster_, kNow));
    steering::Chooser chooser(cluster_, holdings, kNow);
    int placed = 0;
    for (const auto& [key, pod] : OldestFirst()) {
      const steering::Job& job = jobs_.entries.at({key->ns, pod->job}).value;
      steering::Ask ask = *pod->ask;
      ask.labels = job.ask->labels;
      const steering::Choice choice =
          chooser.Choose({.pod = ask.pod,
                          .wishes = ask.wishes,
                          .ns = key->ns,
                          .open = steering::OpenTo(holdings, key->ns, ask.labels)});
      placed += choice.node.empty() ? 0 : 1;
      benchmark::DoNotOptimize(choice.wait
                                   ? steering::WaitPatch(pod->resource_version, *choice.wait)
                                   : steering::SteerPatch(*pod, choice));
    }
    return placed;
  }

 private:
  using Waiting = std::pair<const kube::Key*, const steering::Pod*>;

  void Reserve(const std::vector<api::ScaledJob>& owners) {
    reservation_ = std::make_shared<api::Reservation>(
        api::Reservation{.name = "settlement",
                         .start = kNow - 1h,
                         .node_selector = {{"example.com/profile", "compute"}},
                         .node_count = static_cast<int>(cluster_.nodes().size() / 100)});
    for (const api::ScaledJob& owner : owners) {
      if (!reservation_->OpenTo(owner.ns)) reservation_->namespaces.push_back(owner.ns);
    }
    reservation_->held = steering::Allot({reservation_}, cluster_, kNow).begin()->second.nodes;
  }

  std::vector<Waiting> OldestFirst() const {
    std::vector<Waiting> line;
    for (const auto& [key, entry] : pods_.entries) line.emplace_back(&key, &entry.value);
    std::ranges::sort(line, [](const Waiting& a, const Waiting& b) {
      return a.second->created != b.second->created
                 ? a.second->created < b.second->created
                 : steering::NaturallyBefore(a.first->name, b.first->name);
    });
    return line;
  }

  const placement::Cluster& cluster_;
  std::shared_ptr<api::Reservation> reservation_;
  Cached<steering::Job> jobs_;
  Cached<steering::Pod> pods_;
};

void SteerPods(State& state, int executions, int scaled_jobs) {
  const SteeringPass pass(SceneOf(state.range()), executions, scaled_jobs);
  int placed = 0;
  Measure(state, [&] { placed = pass.Run(); });
  state.counters["executions"] = executions;
  state.counters["placed"] = placed;
  if (placed != executions) state.SkipWithError("some pods were given no node");
}

void Steer(State& state) { SteerPods(state, ExecutionsFor(state), 50); }

// The worst case: no two pods are alike.
void SteerAllDifferent(State& state) {
  SteerPods(state, ExecutionsFor(state), ExecutionsFor(state));
}

// Pods that trickle in have a pass each.
void SteerOne(State& state) { SteerPods(state, 1, 1); }

// What a ScaledJob that must be given its nodes asks before it creates Jobs.
void MeasureRoom(State& state) {
  const placement::Cluster& cluster = SceneOf(state.range()).cluster;
  Random random = Seeded(3);
  const api::ScaledJob spec = MakeScaledJob(8, random);
  const steering::Request request{.pod = PodOf(spec, random), .wishes = spec.wishes};
  const steering::Holdings none;
  Measure(state, [&] {
    state.counters["room"] = steering::Chooser(cluster, none, kNow).Measure(request).pods;
  });
}

void Survey(State& state, const model::PodSpec& pod) {
  const placement::Cluster& cluster = SceneOf(state.range()).cluster;
  Measure(state, [&] {
    state.counters["room"] =
        placement::Diagnose({.pod = pod, .wanted = ExecutionsFor(state)}, &cluster).room;
  });
}

void WaitSurvey(State& state) {
  Random random = Seeded(4);
  Survey(state, PodOf(MakeScaledJob(6, random), random));
}

void NoNodeFits(State& state) {
  Random random = Seeded(5);
  model::PodSpec pod = PodOf(MakeScaledJob(3, random), random);
  pod.node_selector = {{"example.com/profile", "batch"}};
  Survey(state, pod);
}

// Every node is in the pool, which may grow by a tenth. Ten ScaledJobs share it.
void PoolDecide(State& state) {
  const placement::Cluster& cluster = SceneOf(state.range()).cluster;
  std::vector<std::string> groups;
  groups.reserve(kShapes.size());
  for (const Shape& shape : kShapes) {
    groups.push_back(fmt::format(
        R"({{"name": "{0}", "nodeSelector": {{"example.com/profile": "{0}"}}, "maxNodes": {1},
          "capacity": {{"cpu": "{2}", "memory": "{3}Gi", "nvidia.com/gpu": "{4}"}}, "taints": [{5}]}})",
        shape.profile, state.range() * shape.percent * 11 / 1000, shape.cores, shape.gibibytes,
        shape.gpus, TaintsOf(shape)));
  }
  const api::WorkerPool pool = api::ParseWorkerPool(
      Parsed(fmt::format(R"({{"metadata": {{"name": "all"}}, "spec": {{"groups": [{}]}}}})",
                         Join(groups, ",")))
          .root());
  pools::Snapshot snapshot{.spec = pool, .cluster = cluster, .now = kNow};
  Random random = Seeded(6);
  for (int i = 0; i < 10; ++i) {
    const api::ScaledJob spec = MakeScaledJob(i, random);
    pools::Claim& claim = snapshot.claims.emplace_back(
        pools::Claim{spec.name, PodOf(spec, random), 1, ExecutionsFor(state) / 10, kNow});
    claim.pod.node_selector.clear();  // the pool chooses the group
    if (spec.name.starts_with("risk")) claim.pod.requests["cpu"] = 40'000;  // needs new nodes
  }
  pools::Memory memory;
  Measure(state, [&] {
    const pools::Plan plan = pools::Decide(snapshot, memory);
    int granted = 0;
    for (const pools::Grant& grant : plan.grants) granted += grant.total();
    state.counters["granted"] = granted;
    state.counters["new_nodes"] = static_cast<double>(plan.status.counts.starting);
  });
}

// Every pod leaves its node and returns.
void MovePods(State& state) {
  Scene& scene = SceneOf(state.range());
  Measure(state, [&] {
    for (const auto& [key, entry] : scene.pods.entries) {
      scene.cluster.RemovePod(*entry.value.bound);
      scene.cluster.AddPod(*entry.value.bound);
    }
  });
  const auto pods = static_cast<double>(scene.pods.entries.size());
  state.counters["pods"] = pods;
  state.counters["bytes_per_pod"] = scene.pod_bytes / pods;
  state.counters["bytes_per_node"] = scene.node_bytes / static_cast<double>(state.range());
}

void BothSizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(500)->Arg(5000)->Unit(benchmark::kMillisecond);
}

BENCHMARK(Steer)->Apply(BothSizes);
BENCHMARK(SteerAllDifferent)->Apply(BothSizes);
BENCHMARK(SteerOne)->Apply(BothSizes);
BENCHMARK(MeasureRoom)->Apply(BothSizes);
BENCHMARK(WaitSurvey)->Apply(BothSizes);
BENCHMARK(NoNodeFits)->Apply(BothSizes);
BENCHMARK(PoolDecide)->Apply(BothSizes);
BENCHMARK(MovePods)->Apply(BothSizes);

}  // namespace
}  // namespace weir::bench
