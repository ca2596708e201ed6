#pragma once

#include <string>

#include "operator/controllers/context.h"
#include "operator/controllers/status_writer.h"
#include "operator/controllers/tally.h"
#include "operator/decision/record.h"

namespace weir::controllers {

// Tells of one ScaledJob's decisions: in its status, in Events, in the log and in metrics.
class Recorder {
 public:
  Recorder(const Handle& handle, const std::string& uid, const api::Status& stored);

  void Record(const decision::Report& report, Time now);
  void Record(const executions::News& news, Time now);
  void RecordReadings(const api::ScaledJob& spec,
                      const std::vector<decision::TriggerOutcome>& outcomes);
  void RecordCreated(int64_t total) { tally_.created = total; }
  void Flush(Time now);

  api::Memory& memory() { return status_.memory; }
  const api::Status& status() const { return status_; }
  const api::Status& stored() const { return stored_; }
  const Tally& tally() const { return tally_; }

 private:
  void Announce(std::string_view reason, std::string_view action, const std::string& message);

  const Handle& handle_;
  std::string uid_;
  api::Status status_;
  api::Status stored_;
  Tally tally_;
  StatusWriter writer_;
};

}  // namespace weir::controllers
