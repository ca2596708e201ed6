#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "operator/model/job.h"
#include "operator/model/pod.h"
#include "operator/scaling/execution.h"

namespace weir::executions {

// How the latest of an execution's pods came to grief.
struct Mishap {
  std::string pod_uid;
  std::optional<model::Cause> interruption;
  std::string failure;
  bool deleted = false;  // while it was healthy, with no word of why
};

// What an execution was given when it was admitted. The first two are empty outside pools.
struct Berth {
  std::string pool;
  std::string group;
  int64_t slot = -1;
  std::string assignment;
};

// One Job with its pods, and what must be remembered of pods that have gone.
struct Execution {
  int64_t sequence = 0;
  std::string name;
  std::string revision;
  Berth berth;
  std::optional<model::Job> job;
  std::map<std::string, model::Pod> pods;  // by UID

  // Its creation was decided, and the watch has not shown it yet.
  bool expected = false;
  bool deleted = false;
  // Why Weir itself is deleting it, if that replaces it.
  std::optional<model::Cause> replaced;
  Time first_seen;
  bool seen_from_birth = false;
  std::optional<Time> running_since;
  bool has_run = false;
  std::optional<Mishap> mishap;

  // What has been reported of it.
  std::optional<Time> end_seen;
  bool end_reported = false;
  bool stop_reported = false;

  // False when only a pod has been heard of.
  bool exists() const { return job || expected; }
  bool finished() const { return job && job->outcome != model::Job::Outcome::kUnfinished; }
  scaling::Phase phase() const;
  bool holds_slot() const { return exists() && scaling::Execution{.phase = phase()}.holds_slot(); }
  // No worker is known to have run, so none has taken an item.
  bool NeverStarted() const;
};

enum class Outcome { kSucceeded, kFailed, kInterrupted };

struct Ending {
  Outcome outcome{};
  std::string failure;  // how it failed
  // What to record, where the Job rather than one of its pods was interrupted.
  std::optional<model::Cause> interruption;
};

// For an execution that has finished or was deleted. Only the work's own faults are failures.
Ending JudgeEnding(const Execution& execution);

model::Cause StoppedCause(const model::Job& job);

}  // namespace weir::executions
