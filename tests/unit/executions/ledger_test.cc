#include "operator/executions/ledger.h"

#include <random>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "operator/executions/cleanup.h"
#include "operator/executions/failures.h"
#include "operator/executions/refusal.h"

namespace weir::executions {
namespace {

using model::Job;
using model::Pod;
using model::Reason;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

const FindEvent kNoEvents = [](const std::string&, auto) { return nullptr; };

class LedgerTest : public testing::Test {
 protected:
  void SetJob(int64_t sequence, Job job = {}, std::string_view revision = "new") {
    job.name = ledger.naming().Name(sequence);
    ledger.SetJob(job, revision, now);
  }
  void Finish(int64_t sequence, Job::Outcome outcome, std::string reason = "") {
    SetJob(sequence, {.outcome = outcome, .finished = now, .failure_reason = std::move(reason)});
  }
  void SetPod(int64_t sequence, const Pod& pod) {
    ledger.SetPod(ledger.naming().Name(sequence), pod, now);
  }
  News TakeNews() { return ledger.TakeNews(now, kNoEvents); }
  Outcome OutcomeOfFailure(std::string reason = "BackoffLimitExceeded") {
    Finish(1, Job::Outcome::kFailed, std::move(reason));
    News news = TakeNews();
    if (news.ends.empty()) {
      now = news.ask_again_at.value();
      news = TakeNews();
    }
    return news.ends.at(0).outcome;
  }

  Time now = Time(1000h);
  Ledger ledger{{"render", "uid"}, {}};
};

// Jobs in clusters are named this way, so it can never change.
TEST(Naming, IsStableAndFits) {
  EXPECT_EQ(Naming("render", "uid").Name(7), "render-17b788-7");
  const Naming longest(std::string(44, 'a') + ".b" + std::string(17, 'c'), "uid");
  EXPECT_EQ(longest.Name(9'999'999'999), std::string(44, 'a') + "-17b788-9999999999");
  EXPECT_EQ(longest.Sequence(longest.Name(12)), 12);
  EXPECT_EQ(Naming("render", "another").Sequence("render-17b788-7"), std::nullopt);
  EXPECT_EQ(Naming("render", "uid").Sequence("render-17b788-07"), std::nullopt);
}

TEST_F(LedgerTest, CountsACreationBeforeTheWatchShowsItAndOnlyOnce) {
  EXPECT_EQ(ledger.Expect("new", now), 1);
  EXPECT_EQ(ledger.Count().pending, 1);
  SetPod(1, {.phase = Pod::Phase::kRunning});
  SetJob(1);
  EXPECT_EQ(ledger.Count(), (api::ExecutionCounts{.running = 1}));
}

TEST_F(LedgerTest, ANameInDoubtIsTheNextToBeTaken) {
  for (int i = 0; i < 3; ++i) ledger.Expect("new", now);
  ledger.Abandon(1, /*in_doubt=*/false);
  ledger.Abandon(2, /*in_doubt=*/true);
  ledger.Confirm(3);
  EXPECT_EQ(ledger.Expect("new", now), 2);
  EXPECT_EQ(ledger.Expect("new", now), 4);
}

TEST_F(LedgerTest, SeveralNamesInDoubtAreNotHandedOutTwice) {
  ledger.Expect("new", now);
  ledger.Expect("new", now);
  ledger.Abandon(1, /*in_doubt=*/true);
  ledger.Abandon(2, /*in_doubt=*/true);
  const std::vector taken = {ledger.Expect("new", now), ledger.Expect("new", now),
                             ledger.Expect("new", now)};
  EXPECT_THAT(taken, ElementsAre(1, 2, 3));
}

TEST_F(LedgerTest, AJobThatFinishesAndIsDeletedAtOnceStillSucceeded) {
  SetJob(1);
  Finish(1, Job::Outcome::kSucceeded);
  ledger.RemoveJob(ledger.naming().Name(1));
  const News news = TakeNews();
  EXPECT_THAT(news.ends, ElementsAre(Field(&News::End::outcome, Outcome::kSucceeded)));
  EXPECT_THAT(news.interruptions, IsEmpty());
  EXPECT_THAT(ledger.history(), IsEmpty());
}

TEST_F(LedgerTest, AnEndIsInTheNextSnapshotOnly) {
  SetJob(1);
  Finish(1, Job::Outcome::kSucceeded);
  TakeNews();
  EXPECT_THAT(ledger.TakeSnapshot(),
              ElementsAre(Field(&scaling::Execution::phase, scaling::Phase::kEnded)));
  EXPECT_THAT(ledger.TakeSnapshot(), IsEmpty());
}

TEST_F(LedgerTest, ARestartReportsOnlyWhatEndedWhileItWasDown) {
  ledger = Ledger({"render", "uid"}, {.sequence = 9, .accounted_until = now});
  Finish(1, Job::Outcome::kSucceeded);
  now += 1s;
  Finish(2, Job::Outcome::kSucceeded);
  EXPECT_THAT(TakeNews().ends, ElementsAre(Field(&News::End::sequence, 2)));
  EXPECT_EQ(ledger.history().size(), 2);
  EXPECT_EQ(ledger.Expect("new", now), 10);
}

TEST_F(LedgerTest, AFailureWaitsForThePodWatchToSayWhy) {
  SetJob(1);
  SetPod(1, {.phase = Pod::Phase::kRunning});
  Finish(1, Job::Outcome::kFailed);
  EXPECT_THAT(TakeNews().ends, IsEmpty());
  EXPECT_EQ(ledger.Count().running, 0);
  SetPod(1, {.phase = Pod::Phase::kFailed, .interruption = model::Cause{Reason::kPreempted}});
  EXPECT_THAT(TakeNews().ends, ElementsAre(Field(&News::End::outcome, Outcome::kInterrupted)));
}

TEST_F(LedgerTest, TheExitCodeOfADeletedPodIsNoFailure) {
  SetJob(1);
  SetPod(1, {.phase = Pod::Phase::kRunning, .terminating = true});
  SetPod(1, {.phase = Pod::Phase::kFailed, .terminating = true, .failure = "exited with code 137"});
  EXPECT_EQ(OutcomeOfFailure(), Outcome::kInterrupted);
}

TEST_F(LedgerTest, APodDeletedForFailingTooOftenIsAFailure) {
  SetJob(1);
  SetPod(1, {.phase = Pod::Phase::kRunning, .failure = "exited with code 1"});
  SetPod(1, {.phase = Pod::Phase::kRunning, .terminating = true, .failure = "exited with code 1"});
  EXPECT_EQ(OutcomeOfFailure(), Outcome::kFailed);
}

TEST_F(LedgerTest, TheLastAttemptDecides) {
  SetJob(1);
  SetPod(
      1,
      {.uid = "a", .phase = Pod::Phase::kFailed, .interruption = model::Cause{Reason::kEvicted}});
  SetPod(1, {.uid = "b", .phase = Pod::Phase::kFailed, .failure = "exited with code 1"});
  EXPECT_EQ(OutcomeOfFailure(), Outcome::kFailed);
}

TEST_F(LedgerTest, ARestartedContainerIsANewWorker) {
  SetJob(1);
  SetPod(1, {.phase = Pod::Phase::kRunning, .running_since = now - 1h});
  EXPECT_EQ(ledger.TakeSnapshot().at(0).running_since, now - 1h + 1s);
  SetPod(1, {.phase = Pod::Phase::kRunning, .running_since = now - 1s});
  EXPECT_EQ(ledger.TakeSnapshot().at(0).running_since, now);
}

TEST_F(LedgerTest, EveryWorkerThatStartsIsNews) {
  SetJob(1);  // from before a restart: the ledger did not expect it
  SetPod(1, {.uid = "first"});
  EXPECT_FALSE(TakeNews().worker_started);
  SetPod(1, {.uid = "first", .phase = Pod::Phase::kRunning, .running_since = now - 1h});
  EXPECT_TRUE(TakeNews().worker_started);
  SetPod(1, {.uid = "first", .phase = Pod::Phase::kRunning, .running_since = now});
  EXPECT_TRUE(TakeNews().worker_started) << "a restarted container";
  SetPod(1, {.uid = "first", .phase = Pod::Phase::kFailed, .failure = "exit code 1"});
  EXPECT_FALSE(TakeNews().worker_started);
  SetPod(1, {.uid = "second", .phase = Pod::Phase::kRunning, .running_since = now});
  EXPECT_TRUE(TakeNews().worker_started) << "a retry";
}

TEST_F(LedgerTest, ANodeWithAWrongClockDoesNotAgeANewWorker) {
  for (const Duration error : {-1h, 1h}) {
    SetPod(ledger.Expect("new", now),
           {.phase = Pod::Phase::kRunning, .running_since = now + error});
  }
  EXPECT_THAT(ledger.TakeSnapshot(),
              ElementsAre(Field(&scaling::Execution::running_since, now - 5s),
                          Field(&scaling::Execution::running_since, now)));
}

TEST_F(LedgerTest, TellsStoppedFromHeld) {
  SetJob(1, {.started = true, .suspended = true, .suspended_by = "kubectl"});
  SetJob(2, {.suspended = true, .suspended_by = "kubectl"});  // startTime cleared, as from 1.36
  SetJob(3, {.suspended = true, .suspended_by = "weir"});
  SetJob(4, {.started = true, .suspended = true, .suspended_by = "kueue", .queued_by_kueue = true});
  EXPECT_EQ(ledger.Count(), (api::ExecutionCounts{.pending = 2, .stopped = 2}));
  EXPECT_EQ(TakeNews().interruptions.size(), 2);
  SetJob(1, {.started = true});
  EXPECT_THAT(TakeNews().lifted, ElementsAre(ledger.naming().Name(1)));
}

TEST_F(LedgerTest, AnEditReplacesOnlyWhatNeverStarted) {
  SetJob(1, {.resource_version = "5"}, "old");
  SetJob(2, {}, "new");
  SetJob(3, {.has_run = true}, "old");  // the pod watch lags
  SetJob(4, {}, "old");
  SetPod(4, {.at_work = true});
  SetJob(5, {}, "old");  // between retries
  SetPod(5, {.phase = Pod::Phase::kFailed, .running_since = now});
  SetJob(6, {.started = true, .suspended = true}, "old");
  api::ScaledJob spec{.revision = "new"};
  EXPECT_THAT(Outdated(spec, ledger), ElementsAre(Field(&Deletion::resource_version, "5")));
  spec.retention.replace_running = true;
  EXPECT_EQ(Outdated(spec, ledger).size(), 4);
}

TEST_F(LedgerTest, HistoryWaitsForTheStatusThatTellsOfIt) {
  for (const int sequence : {3, 1, 2}) {
    now += 1s;
    Finish(sequence, Job::Outcome::kSucceeded);
  }
  TakeNews();
  auto doomed = [&](const api::Memory& saved) {
    return BeyondHistory({.succeeded = 1}, ledger, saved);
  };
  EXPECT_THAT(doomed({.sequence = 3, .accounted_until = now}),
              ElementsAre(Field(&Deletion::sequence, 3), Field(&Deletion::sequence, 1)));
  EXPECT_THAT(doomed({.sequence = 2, .accounted_until = now - 2s}), IsEmpty());
}

TEST(LedgerProperty, EachJobEndsOnceWhicheverWatchIsAhead) {
  EXPECT_TRUE(rc::check([](uint32_t seed) {
    std::mt19937 random(seed);
    constexpr int kJobs = 4;
    Ledger ledger({"render", "uid"}, {});
    Time now(1000h);
    std::array<int, kJobs> job_steps{};
    std::array<int, kJobs> pod_steps{};
    for (int i = 0; i < kJobs; ++i) ledger.Expect("", now);
    size_t ends = 0;
    for (int left = kJobs * 6; left > 0;) {
      const int i = static_cast<int>(random() % kJobs);
      const bool job_watch = random() % 2 == 0;
      int& step = (job_watch ? job_steps : pod_steps)[i];
      if (step == 3) continue;
      const std::string name = ledger.naming().Name(i + 1);
      if (job_watch && step == 2) {
        ledger.RemoveJob(name);
      } else if (job_watch) {
        ledger.SetJob({.name = name, .outcome = static_cast<Job::Outcome>(step), .finished = now},
                      "", now);
      } else if (step == 2) {
        ledger.RemovePod(name, {.phase = Pod::Phase::kSucceeded}, now);
      } else {
        ledger.SetPod(name, {.phase = static_cast<Pod::Phase>(step + 1)}, now);
      }
      ++step;
      --left;
      const News news = ledger.TakeNews(now += 1s, kNoEvents);
      RC_ASSERT(news.interruptions.empty());
      ends += news.ends.size();
      const api::ExecutionCounts counts = ledger.Count();
      RC_ASSERT(counts.pending + counts.running + static_cast<int64_t>(ends) == kJobs);
    }
    RC_ASSERT(ledger.open().empty() && ledger.history().empty());
  }));
}

TEST(Failures, OnlyTrialsLengthenTheBackoff) {
  const api::ScaledJob spec{.revision = "new", .scaling = {.backoff_after = 2}};
  api::Failures failures;
  auto end = [&](int64_t sequence, Outcome outcome, std::string revision = "new") {
    failures =
        CountFailure(failures, {sequence, "", std::move(revision), outcome}, spec, 10, Time());
    return failures.count;
  };
  EXPECT_EQ(end(1, Outcome::kFailed, "old"), 0);
  EXPECT_EQ(end(2, Outcome::kFailed), 1);
  EXPECT_EQ(end(3, Outcome::kInterrupted), 1);
  EXPECT_EQ(end(4, Outcome::kFailed), 2);
  EXPECT_EQ(end(5, Outcome::kFailed), 2);
  EXPECT_EQ(end(11, Outcome::kFailed), 3);
  EXPECT_EQ(end(12, Outcome::kSucceeded), 0);
}

TEST(Refusal, PathsBecomeTheScaledJobsButValuesStay) {
  EXPECT_EQ(
      TemplateProblem(
          422, R"(Job.batch "j" is invalid: [spec.a: Invalid value: "spec.b", spec.c: Required])"),
      R"([spec.jobTargetRef.a: Invalid value: "spec.b", spec.jobTargetRef.c: Required])");
  EXPECT_EQ(TemplateProblem(400, R"(admission webhook "w" denied the request: no)"), std::nullopt);
  EXPECT_EQ(TemplateProblem(403, "exceeded quota"), std::nullopt);
  EXPECT_THAT(TemplateProblem(422, R"(Job.batch "access-denied-0" is invalid: spec.a: Required)"),
              testing::Optional(HasSubstr("spec.jobTargetRef.a")));
}

TEST(Refusal, TheSameRefusalOfAnotherPodReadsTheSame) {
  const model::Cause first = RefusalCause("pod", R"(pods "a-x1" is forbidden: exceeded quota: q)");
  EXPECT_EQ(first.reason, Reason::kQuotaExceeded);
  EXPECT_EQ(first, RefusalCause("pod", R"(pods "a-y2" is forbidden: exceeded quota: q)"));
}

}  // namespace
}  // namespace weir::executions
