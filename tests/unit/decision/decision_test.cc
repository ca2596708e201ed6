#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "operator/decision/plan.h"
#include "operator/decision/record.h"

namespace weir::decision {
namespace {

using model::Cause;
using model::Reason;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Time kNow(1000h);

class PlanTest : public testing::Test {
 protected:
  PlanTest() { cluster.SetNode({.name = "n1", .allocatable = {{"cpu", 5000}, {"pods", 110}}}); }

  Plan Decide(int wanted, std::optional<Rejection> rejection = std::nullopt) {
    return decision::Decide(
        {spec, ledger, find_event, wanted, {}, std::move(rejection), nodes, kNow});
  }

  api::ScaledJob spec;
  executions::Ledger ledger{{"render", "uid"}, {}};
  executions::FindEvent find_event = [](const std::string&, auto) { return nullptr; };
  placement::Cluster cluster;
  model::PodSpec pod{.requests = {{"cpu", 1000}}};
  NodeView nodes{NodeView::State::kKnown, &cluster, &pod};
};

TEST_F(PlanTest, CreateDoesNotLookAtNodes) {
  nodes = {};
  const Plan plan = Decide(20);
  EXPECT_EQ(plan.create, 20);
  EXPECT_FALSE(plan.concerns_nodes);
}

TEST_F(PlanTest, WaitCountsEveryPodOfAJobAndThoseOnTheirWay) {
  spec.wait_for_nodes = true;
  spec.job.pods = 2;
  EXPECT_EQ(Decide(9).create, 2);
  ledger.Expect("", kNow);
  const Plan plan = Decide(9);
  EXPECT_EQ(plan.create, 1);
  EXPECT_TRUE(plan.claiming_room);
  EXPECT_THAT(plan.blockers, ElementsAre(Field(&Cause::reason, Reason::kNodesFull)));
}

TEST_F(PlanTest, WaitDoesNotTakeUnknownNodesForNone) {
  spec.wait_for_nodes = true;
  nodes = {.pod = &pod};
  const Plan plan = Decide(1);
  EXPECT_EQ(plan.create, 0);
  EXPECT_TRUE(plan.incomplete);
  EXPECT_THAT(plan.blockers, IsEmpty());
}

TEST_F(PlanTest, WaitCountsJobsThatAnotherControllerHolds) {
  spec.wait_for_nodes = true;
  for (int i = 1; i <= 4; ++i) {
    ledger.SetJob({.name = ledger.naming().Name(i), .suspended = true}, "", kNow);
  }
  EXPECT_EQ(Decide(9).create, 1);
}

TEST_F(PlanTest, ALimitThatIsNotReachedIsNoBlocker) {
  spec.scaling.maximum = 8;
  EXPECT_THAT(Decide(20).blockers, ElementsAre(Field(&Cause::reason, Reason::kMaxExecutions)));
  EXPECT_THAT(Decide(20, Rejection{Cause{Reason::kQuotaExceeded}, kNow + 1s}).blockers,
              ElementsAre(Field(&Cause::reason, Reason::kQuotaExceeded)));
  spec.wait_for_nodes = true;
  EXPECT_THAT(Decide(20).blockers, ElementsAre(Field(&Cause::reason, Reason::kNodesFull)));
}

TEST_F(PlanTest, ARejectionHoldsCreationUntilItsTime) {
  const Cause quota{Reason::kQuotaExceeded};
  const Plan held = Decide(3, Rejection{quota, kNow + 1s});
  EXPECT_EQ(held.create, 0);
  EXPECT_EQ(held.reconsider_at, kNow + 1s);
  const Plan retry = Decide(3, Rejection{quota, kNow});
  EXPECT_EQ(retry.create, 3);
  EXPECT_THAT(retry.blockers, ElementsAre(quota));
}

api::Status Next(api::Status status, std::vector<Cause> blockers, Time now, double value = 1) {
  const api::ScaledJob spec{.triggers = {{.type = "redis"}},
                            .scaling = {.trigger_names = {"redis"}}};
  return NextStatus(std::move(status),
                    {spec,
                     {},
                     {Reading{.value = value}},
                     {.active = value > 0},
                     {.blockers = std::move(blockers)}},
                    now);
}

TEST(Record, TheMainReasonIsTheOneToRemoveFirst) {
  const api::Status status = Next({}, {{Reason::kMaxExecutions}, {Reason::kNoNodeFits}}, kNow);
  EXPECT_EQ(status.MainReason(), "NoNodeFits");
  EXPECT_THAT(status.suspensions, ElementsAre(Field(&api::Suspension::reason, "NoNodeFits"),
                                              Field(&api::Suspension::reason, "MaxExecutions")));
}

TEST(Record, NewWordsAreFiguresAndANewReasonIsUrgent) {
  const api::Status first = Next({}, {{Reason::kNodesFull, "3 wait", "fix"}}, kNow);
  EXPECT_EQ(Compare(first, Next(first, {{Reason::kNodesFull, "3 wait", "fix"}}, kNow + 1h)),
            Urgency::kNone);
  const api::Status second = Next(first, {{Reason::kNodesFull, "4 wait"}}, kNow + 1s);
  EXPECT_EQ(Compare(first, second), Urgency::kFigures);
  EXPECT_EQ(second.suspensions.at(0).since, kNow);

  const api::Status third = Next(first, {}, kNow + 5s);
  EXPECT_EQ(Compare(first, third), Urgency::kReason);
  EXPECT_EQ(third.suspensions.at(0).until, kNow + 5s);
  EXPECT_EQ(third.suspensions.at(0).fix, "");
  EXPECT_EQ(third.condition("Suspended").since, kNow + 5s);
  EXPECT_EQ(third.condition("Ready").since, kNow);
  EXPECT_EQ(Compare(third, Next(third, {}, kNow + 6s, 0)), Urgency::kFigures);
}

TEST(Record, AnInvalidSpecComesBeforeAPause) {
  const api::ScaledJob spec{.paused_by = api::ScaledJob::PausedBy::kField, .errors = {"spec.a: x"}};
  const api::Status status = NextStatus({}, {spec, Halts(spec, "spec.b: y"), {}, {}, {}}, kNow);
  EXPECT_EQ(status.MainReason(), "InvalidSpec");
  EXPECT_THAT(status.condition("Ready").message, HasSubstr("spec.a: x; spec.b: y"));
  EXPECT_EQ(status.suspensions.size(), 2);
}

TEST(Record, AnInterruptionSeenAgainAfterARestartIsNotRepeated) {
  api::Status status;
  EXPECT_TRUE(RecordInterruption(status, {"job-1", {Reason::kEvicted, "m"}}, kNow));
  EXPECT_FALSE(RecordInterruption(status, {"job-1", {Reason::kEvicted, "m"}}, kNow + 1h));
  EXPECT_TRUE(RecordInterruption(status, {"job-2", {Reason::kEvicted, "m"}}, kNow));
}

TEST(RecordProperty, TwentyAreKeptNewestFirstAndEveryBlockerIsAmongThem) {
  EXPECT_TRUE(rc::check([](const std::vector<uint8_t>& steps) {
    api::Status status;
    Time now = kNow;
    std::vector<Cause> blockers;
    for (const uint8_t step : steps) {
      now += 1s;
      if (step % 4 == 0) {
        blockers.clear();
        for (int bit = 2; bit < 8; ++bit) {
          if ((step >> bit & 1) != 0) blockers.push_back({static_cast<Reason>(bit)});
        }
        status = Next(status, blockers, now);
      } else {
        RecordInterruption(status, {FormatTime(now), {Reason::kStopped}, step % 4 == 1}, now);
        RC_ASSERT(status.suspensions.front().since == now);
      }
      RC_ASSERT(status.suspensions.size() <= kMaxSuspensions);
      RC_ASSERT(
          std::ranges::is_sorted(status.suspensions, std::greater(), &api::Suspension::since));
      RC_ASSERT(std::ranges::count_if(status.suspensions, &api::Suspension::blocks) ==
                std::ssize(blockers));
    }
  }));
}

}  // namespace
}  // namespace weir::decision
