#pragma once

// What holds up the executions that exist and are not running.

#include <optional>
#include <string>
#include <vector>

#include "operator/executions/ledger.h"
#include "operator/placement/diagnose.h"

namespace weir::decision {

struct PendingSurvey {
  // Pods, present or to come, that have no node.
  int unbound = 0;
  // Some of those are new, and the scheduler has until then to look at them.
  std::optional<Time> unjudged_until;
  // About the pod that has been refused a node for longest. Empty if none has.
  placement::Testimony testimony;
  // One for each reason other than nodes: quota, admission, images, volumes.
  std::vector<model::Cause> causes;
  // Executions that wait for another controller, for people.
  std::vector<std::string> notes;
};

PendingSurvey SurveyPending(const executions::Ledger& ledger, int pods_per_job,
                            const executions::FindEvent& find_event, Time now);

}  // namespace weir::decision
