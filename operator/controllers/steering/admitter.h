#pragma once

#include <map>
#include <memory>
#include <optional>

#include "operator/controllers/pools/pool_seat.h"
#include "operator/controllers/steering/patcher.h"
#include "operator/kube/cache.h"
#include "operator/steering/work.h"

namespace weir::controllers {

// Resumes plain Jobs with the label weir.dev/managed, oldest first, once their reservation and
// their pool have room for them.
class Admitter {
 public:
  explicit Admitter(const Handle& handle);

  void Admit(Time now);
  bool idle() const { return jobs_.size() == 0; }

 private:
  // To its pool, a Job is a ScaledJob with one execution.
  struct Guest {
    Guest(Context& context, const kube::Key& key, const steering::Job& job);

    Handle handle;
    executions::Ledger ledger;
    Tally tally;
    PoolSeat seat;
  };

  void OnJob(const kube::Key& key, const steering::Job* before, const steering::Job* after);
  void Account(const kube::Key& key, const steering::Job& job, steering::Chooser& chooser,
               Time now);
  void Consider(const kube::Key& key, const steering::Job& job, steering::Chooser& chooser,
                Time now);
  Guest* GuestOf(const kube::Key& key, const steering::Job& job);

  const Handle& handle_;
  std::map<kube::Key, Guest> guests_;
  std::map<kube::Key, std::string> admitted_;  // the group, until the watch shows the admission
  Patcher patcher_;
  kube::Cache<steering::Job> jobs_;
};

}  // namespace weir::controllers
