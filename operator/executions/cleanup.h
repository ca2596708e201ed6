#pragma once

// Which Jobs to delete.

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "operator/api/scaled_job.h"
#include "operator/executions/ledger.h"

namespace weir::executions {

struct Deletion {
  int64_t sequence = 0;
  std::string name;
  std::string uid;
  // Set when the Job must survive if it has changed, since it may have started meanwhile.
  std::string resource_version;
  bool foreground = false;
  std::optional<model::Cause> replaced;
};

// Executions of an earlier spec that an edit replaces. Stopped ones are left alone.
std::vector<Deletion> Outdated(const api::ScaledJob& spec, const Ledger& ledger);

// Executions that `pool` takes back: those with no node in one of `groups`, and any on `nodes`.
std::vector<Deletion> Displaced(const Ledger& ledger, const std::string& pool,
                                const std::set<std::string>& groups,
                                const std::set<std::string>& nodes);

// Finished Jobs beyond the history limits, oldest first. A Job stays until `saved`, the memory
// in the stored status, no longer needs it.
std::vector<Deletion> BeyondHistory(const api::Retention& retention, const Ledger& ledger,
                                    const api::Memory& saved);

}  // namespace weir::executions
