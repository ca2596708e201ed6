#pragma once

// From readings to how many more Jobs the work calls for. Limits come afterwards, in admit.h.

#include <optional>
#include <string>
#include <vector>

#include "base/reading.h"
#include "operator/api/scaling_policy.h"
#include "operator/model/reason.h"
#include "operator/scaling/claims.h"
#include "operator/scaling/execution.h"
#include "operator/scaling/learner.h"

namespace weir::scaling {

// One round of readings, with the executions as they stood just before it was asked for.
// Jobs are created only between rounds, so every creation is in it.
struct Observation {
  Time at;
  std::vector<std::optional<Reading>> readings;  // one for each trigger; empty where it failed
  // In order of id: all that have not ended, and those that ended since the previous round.
  std::vector<Execution> executions;
};

// What one assessment hands to the next.
struct Memory {
  // Kept in the ScaledJob's status. All else is rebuilt within claimTimeout of a restart.
  struct Learned {
    bool acknowledges_on_receipt = false;

    bool operator==(const Learned&) const = default;
  };

  Learned learned;

  // The rest belongs to the `auto` strategy.
  std::vector<std::optional<Reading>> readings;  // of the previous round
  Claims claims;
  Learner learner;
  double busy_elsewhere = 0;  // Jobs known to hold none of the items that a total counts
  Time expect_takes_until;    // Jobs were asked for lately, so the count is about to fall
};

struct Demand {
  int more = 0;         // Jobs to start, were there no limit; admit.h applies the maximum
  bool active = false;  // some trigger is past its activation threshold
  int trigger = -1;     // the one that asks for the most; -1 when only the minimum asks
  // Work that starts nothing because of a threshold.
  std::optional<model::Cause> below_activation;
  // When to read again, if that should be sooner than the next poll.
  std::optional<Time> read_again_at;
  // For people. They hold no clock times or ages, so an unchanged queue gives unchanged text.
  std::vector<std::string> arithmetic;
  std::vector<std::string> warnings;
};

struct Assessment {
  Demand demand;
  Memory memory;
};

Assessment Assess(const api::ScalingPolicy& policy, const Observation& observation, Memory memory);

}  // namespace weir::scaling
