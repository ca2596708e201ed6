#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "operator/controllers/scaled_job/trigger_reader.h"
#include "operator/executions/ledger.h"

namespace weir::controllers {

// One reading of every trigger, with the executions as they stood before it was asked for.
// Pairing a reading with newer Job states would count a finished Job's item as still waiting.
struct Round {
  Time asked;
  std::vector<scaling::Execution> executions;
  std::vector<decision::TriggerOutcome> outcomes;
};

// Reads the triggers of one generation of a ScaledJob, one round at a time.
class Poller {
 public:
  Poller(const Handle& handle, std::shared_ptr<const api::ScaledJob> spec);

  // Asks for a round sooner than the next poll.
  void ReadBy(Time at);
  void AuthenticationChanged(const kube::Key& object);

  // Starts a round if one is due, and otherwise arranges to be woken when it is.
  bool StartIfDue(executions::Ledger& ledger, Time now);
  std::optional<Round> TakeFinished() { return std::exchange(finished_, std::nullopt); }

 private:
  Task<> Run(Round round);

  const Handle& handle_;
  std::shared_ptr<const api::ScaledJob> spec_;
  std::list<TriggerReader> triggers_;
  std::optional<Round> finished_;
  std::optional<Time> requested_;
  Time last_asked_;
  Duration rest_{};  // the least time between the last round's start and the next
  int failed_rounds_ = 0;
  TaskScope round_;
};

}  // namespace weir::controllers
