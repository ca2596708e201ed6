// Random pools, demand, delays, failures and restarts, played against the decision alone.

#include <algorithm>
#include <list>
#include <random>

#include <gtest/gtest.h>

#include "operator/placement/fit.h"
#include "tests/unit/pools/scene.h"

namespace weir::pools {
namespace {

constexpr Duration kTick = 5s;

class World {
 public:
  explicit World(unsigned seed) : random_(seed) {
    spec_ = {.name = "p",
             .limits = {{"cpu", Between(8, 32) * 1000}},
             .allocation = static_cast<api::Allocation>(Between(0, 3)),
             .scale_down_after = Between(0, 4) * kTick,
             .provisioning_timeout = 12 * kTick};
    if (OneIn(2)) spec_.max_executions = Between(1, 8);
    for (int g = Between(1, 3); g > 0; --g) {
      // The first can take any pod, so that everyone has a way to be served.
      const int cores = spec_.groups.empty() ? 8 : 2 << Between(0, 3);
      spec_.groups.push_back(MakeGroup("g" + std::to_string(g), cores, Between(1, 4)));
      spec_.groups.back().tier = static_cast<api::Tier>(Between(0, 1));
      providers_[spec_.groups.back().name] = {.names_nodes = !OneIn(4)};
    }
    for (int u = Between(1, 4); u > 0; --u) {
      claims_.push_back(MakeClaim("u" + std::to_string(u), Between(1, 8), 0, Between(0, 1)));
    }
    served_.resize(claims_.size());
  }

  // Demand comes in bursts, and everything fails now and then.
  void Storm() {
    if (OneIn(6)) Arrive(Between(0, static_cast<int>(claims_.size()) - 1), Between(1, 10));
    if (OneIn(30)) claims_.front().waiting = 0;
    if (OneIn(25) && !machines_.empty()) Remove(machines_.begin());
    if (OneIn(20)) memory_ = {.groups = OneIn(2) ? memory_.groups : Memory().groups};
    Step(/*faults=*/true);
  }

  // Everybody always has more work. Gives whether each has been served.
  bool Crowd() {
    for (size_t u = 0; u < claims_.size(); ++u) Arrive(u, 5 - claims_[u].waiting);
    Step(/*faults=*/false);
    return std::ranges::count(served_, 0) == 0;
  }

  // No more work comes. Gives whether all is done and the pool is empty.
  bool Calm() {
    Step(/*faults=*/false);
    return machines_.empty() && pods_.empty() &&
           std::ranges::all_of(claims_, [](const Claim& claim) { return claim.waiting == 0; });
  }

  std::string Describe() const {
    std::string text = last_.status.message;
    for (const auto& [group, provider] : providers_) {
      text += fmt::format("\n{}: {} replicas, {} machines, named: {}", group, provider.replicas,
                          provider.machines, provider.names_nodes);
    }
    for (const Grant& grant : last_.grants) {
      for (const model::Cause& cause : grant.blockers) text += "\n" + cause.message;
    }
    return text;
  }

  void ForgetService() { std::ranges::fill(served_, 0); }

 private:
  struct Machine {
    const api::Group* group;
    model::Node node;
    Time due;  // to join, or to be gone
    bool joined = false;
    bool marked = false;
    bool leaving = false;
  };
  struct Pod {
    size_t user;
    std::string group;
    model::BoundPod bound;  // with no node while it is pending
    Time ends;
  };

  int Between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }
  bool OneIn(int n) { return Between(1, n) == 1; }

  void Arrive(size_t user, int count) {
    if (claims_[user].waiting == 0) claims_[user].waiting_since = now_;
    claims_[user].waiting += count;
  }

  void Step(bool faults) {
    now_ += kTick;
    for (Claim& claim : claims_) claim.groups.clear();
    for (const Pod& pod : pods_) {
      Presence& presence = claims_[pod.user].groups[pod.group];
      ++presence.executions;
      presence.unbound += pod.bound.node.empty() ? 1 : 0;
    }
    const Plan& plan = last_ =
        Decide({spec_, cluster_, providers_, claims_, {}, false, now_}, memory_);
    for (size_t u = 0; u < claims_.size(); ++u) Spend(u, plan.grants[u]);
    for (size_t g = 0; g < spec_.groups.size(); ++g) Carry(spec_.groups[g], plan.orders[g], faults);
    for (const api::Group& group : spec_.groups) Provide(group, faults);
    Schedule();
    CheckLimits();
  }

  void Spend(size_t user, const Grant& grant) {
    for (const auto& [group, jobs] : grant.jobs) {
      pods_.insert(pods_.end(), jobs,
                   {user, group, {.requests = claims_[user].pod.requests, .batch = true}});
      claims_[user].waiting -= jobs;
      claims_[user].waiting_since = now_;
      served_[user] += jobs;
    }
    EXPECT_TRUE(claims_[user].waiting == 0 || !grant.blockers.empty()) << "it waits for no reason";
  }

  template <class Change>
  void Patch(const std::vector<std::string>& names, Change change) {
    for (Machine& machine : machines_) {
      if (std::ranges::count(names, machine.node.name) == 0) continue;
      change(machine);
      cluster_.SetNode(machine.node);
    }
  }

  // As the driver does, which may be cut short after any step.
  void Carry(const api::Group& group, const Order& order, bool faults) {
    auto crash = [&] { return faults && OneIn(8); };
    Provider& provider = providers_[group.name];
    Patch(order.uncordon, [](Machine& m) {
      m.node.cordoned = false;
      m.node.drained_by.clear();
    });
    if (crash()) return;
    Patch(order.cordon, [](Machine& m) {
      m.node.cordoned = true;
      m.node.drained_by = "p";
    });
    if (!order.replicas || crash()) return;
    if (provider.names_nodes) {
      Patch(order.release, [](Machine& m) { m.node.released_by = "p"; });
      if (crash()) return;
      Patch(order.release, [](Machine& m) { m.marked = true; });
      if (crash()) return;
    }
    provider.replicas = *order.replicas;
  }

  // Where it has a choice, it removes the node that has been there longest.
  void Provide(const api::Group& group, bool faults) {
    Provider& provider = providers_[group.name];
    std::vector<Machine*> staying;
    for (Machine& machine : machines_) {
      if (machine.group == &group && !machine.leaving) staying.push_back(&machine);
    }
    std::ranges::sort(staying, {}, [&](const Machine* m) {
      return std::tuple(!m->marked, provider.names_nodes && m->joined, m->node.created);
    });
    for (int i = 0; i < std::ssize(staying) - provider.replicas; ++i) {
      staying[i]->leaving = true;
      staying[i]->due = now_ + Between(0, 4) * kTick;
    }
    for (auto i = std::ssize(staying); i < provider.replicas; ++i) {
      const Duration delay = faults && OneIn(8) ? 30 * kTick : Between(1, 4) * kTick;
      machines_.push_back(
          {&group, MakeNode(std::to_string(++serial_), group, now_ + delay), now_ + delay});
    }
    for (auto next = machines_.begin(); next != machines_.end();) {
      const auto machine = next++;
      if (machine->group != &group || now_ < machine->due) continue;
      if (machine->leaving) {
        auto on_it = [&](const Pod& pod) { return pod.bound.node == machine->node.name; };
        EXPECT_TRUE(std::ranges::none_of(pods_, on_it)) << "a busy node is removed";
        Remove(machine);
      } else if (!std::exchange(machine->joined, true)) {
        cluster_.SetNode(machine->node);
      }
    }
    provider.machines = static_cast<int>(std::ranges::count(machines_, &group, &Machine::group));
  }

  void Remove(std::list<Machine>::iterator machine) {
    for (Pod& pod : pods_) {
      if (pod.bound.node == machine->node.name) pod.ends = now_;
    }
    cluster_.RemoveNode(machine->node.name);
    machines_.erase(machine);
  }

  // Like kube-scheduler, it does not put pods where the pool imagined them.
  void Schedule() {
    std::erase_if(pods_, [&](const Pod& pod) {
      const bool ended = !pod.bound.node.empty() && pod.ends <= now_;
      if (ended) cluster_.RemovePod(pod.bound);
      return ended;
    });
    for (Pod& pod : pods_) {
      if (!pod.bound.node.empty()) continue;
      const model::PodSpec steered = Steer(claims_[pod.user].pod, *spec_.FindGroup(pod.group));
      int64_t most = 0;
      for (const auto& [name, state] : cluster_.nodes()) {
        const int64_t copies = placement::Judge(steered, state).copies;
        if (copies > most) pod.bound.node = name;
        most = std::max(most, copies);
      }
      if (most == 0) continue;
      pod.ends = now_ + Between(1, 6) * kTick;
      cluster_.AddPod(pod.bound);
    }
  }

  void CheckLimits() {
    int64_t millicores = 0;
    for (const api::Group& group : spec_.groups) {
      const int machines = providers_[group.name].machines;
      EXPECT_LE(machines, group.max_nodes);
      millicores += machines * group.capacity.at("cpu");
    }
    EXPECT_LE(millicores, spec_.limits.at("cpu"));
    EXPECT_LE(std::ssize(pods_), spec_.max_executions.value_or(1000));
  }

  std::mt19937 random_;
  api::WorkerPool spec_;
  placement::Cluster cluster_;
  std::map<std::string, Provider, std::less<>> providers_;
  std::vector<Claim> claims_;
  std::vector<int> served_;
  std::list<Machine> machines_;
  std::vector<Pod> pods_;
  Memory memory_;
  Plan last_;
  Time now_ = kStart;
  int serial_ = 0;
};

bool Eventually(World& world, bool (World::*step)(), int steps) {
  while (steps-- > 0 && !testing::Test::HasFailure()) {
    if ((world.*step)()) return true;
  }
  return false;
}

TEST(Simulation, LimitsHoldBusyNodesStayAndNobodyStarves) {
  for (unsigned seed = 1; seed <= 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    for (int i = 0; i < 100 && !HasFailure(); ++i) world.Storm();
    for (int i = 0; i < 10; ++i) world.Crowd();
    world.ForgetService();
    EXPECT_TRUE(Eventually(world, &World::Crowd, 200)) << "someone starves: " << world.Describe();
    EXPECT_TRUE(Eventually(world, &World::Calm, 2000)) << "it does not empty: " << world.Describe();
  }
}

}  // namespace
}  // namespace weir::pools
