#pragma once

// The arithmetic of a Lease, with no I/O and no clock of its own.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "base/json.h"
#include "base/time.h"

namespace weir::kube {

struct LeaseRecord {
  std::string holder;
  Duration duration{};
  std::optional<Time> acquired;
  std::optional<Time> renewed;
  int64_t transitions = 0;

  bool operator==(const LeaseRecord&) const = default;
};

LeaseRecord ParseLease(JsonView lease);

// The Lease to write: `lease` with this record, and all else in it kept. With no `lease`, a new
// one.
std::string WriteLease(JsonView lease, const std::string& name, const LeaseRecord& record);

// The record after `identity` has taken or renewed it.
LeaseRecord Claimed(LeaseRecord record, const std::string& identity, Duration duration, Time now);
LeaseRecord Released(LeaseRecord record, Time now);

// Judges a holder by how long its record has stood still here. The times in the record come from
// another machine's clock, so they are only ever compared with each other.
class LeaseObserver {
 public:
  using Instant = std::chrono::steady_clock::time_point;

  // Nothing means that the Lease is absent. That frees nothing: its holder may still be at work.
  void Observe(const std::optional<LeaseRecord>& record, Instant now);

  // Zero when `identity` may take the Lease now.
  Duration UntilFree(const std::string& identity, Instant now) const;

 private:
  LeaseRecord record_;
  Instant changed_;
};

}  // namespace weir::kube
