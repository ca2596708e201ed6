#pragma once

#include <map>
#include <set>
#include <string>

#include "operator/api/scaled_job.h"
#include "operator/executions/ledger.h"

namespace weir::executions {

// Hands new executions the lowest free slot and the least-used assignment. Both are written on the
// Job, so a restart forgets nothing. A stopped execution keeps them, since it may be resumed.
class Turns {
 public:
  Turns(const api::ScaledJob& spec, const Ledger& ledger);

  Berth Next(const std::string& group);

 private:
  const api::ScaledJob& spec_;
  std::set<int64_t> slots_;
  int64_t next_slot_ = 0;
  std::map<std::string, int> uses_;
};

}  // namespace weir::executions
