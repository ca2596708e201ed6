#pragma once

// Finds out whether workers acknowledge on receipt, where the source gives only a total.

#include <cstdint>
#include <optional>
#include <span>

#include "base/time.h"
#include "operator/scaling/execution.h"

namespace weir::scaling {

class Learner {
 public:
  struct Evidence {
    Time at;
    double total = 0;    // the items counted, over all triggers
    double holders = 0;  // the most Jobs that could each hold some of them
    int floor = 0;       // Jobs that may be running with nothing to do
  };

  // Returns the new belief that workers acknowledge on receipt.
  bool Update(bool on_receipt, std::span<const Execution> executions, Duration claim_timeout,
              const Evidence& evidence);

 private:
  bool WorkOutlastsCount(std::span<const Execution> executions, Duration claim_timeout,
                         const Evidence& evidence);
  bool CountOutlastsWork(std::span<const Execution> executions, Duration claim_timeout,
                         const Evidence& evidence);

  // A reading that was too low for every settled Job to hold an item.
  std::optional<Evidence> shortfall_;

  // A count that has not moved, and the Jobs that have come and gone meanwhile.
  struct Standstill {
    double total = 0;
    int64_t newest_id = 0;  // when it began
    int fruitless = 0;
  };
  std::optional<Standstill> standstill_;
};

}  // namespace weir::scaling
