#pragma once

// From a decision to the status that tells of it.

#include <optional>
#include <string>
#include <vector>

#include "base/reading.h"
#include "operator/decision/plan.h"
#include "operator/scaling/demand.h"

namespace weir::decision {

inline constexpr size_t kMaxSuspensions = 20;

// A trigger's reading, or else InvalidSpec or TriggerError.
using TriggerOutcome = tl::expected<Reading, model::Cause>;

// InvalidSpec and Paused, as far as they apply: what keeps a ScaledJob from being read at all.
std::vector<model::Cause> Halts(const api::ScaledJob& spec, const std::string& template_problem);

struct Report {
  const api::ScaledJob& spec;
  const std::vector<model::Cause>& halts;
  const std::vector<TriggerOutcome>& triggers;  // empty while halted
  const scaling::Demand& demand;
  const Plan& plan;
};

// Opens and closes suspensions, and moves a condition's time only when its status flips.
api::Status NextStatus(api::Status status, const Report& report, Time now);

// False if the record has it already, as it may after a restart.
bool RecordInterruption(api::Status& status, const executions::Interruption& interruption,
                        Time now);
void LiftInterruption(api::Status& status, std::string_view execution, Time now);

enum class Urgency {
  kNone,     // nothing has changed
  kFigures,  // numbers and wording: may wait
  kReason,   // must be written at once
};

Urgency Compare(const api::Status& written, const api::Status& next);

}  // namespace weir::decision
