#pragma once

// For triggers that run the user's own query, where only the user knows what it counts.

#include "base/reading.h"
#include "scalers/settings.h"

namespace weir::scalers {

inline Key QueryCountsKey() {
  return {.name = "includesInProgress",
          .kind = Kind::kBool,
          .fallback = "true",
          .help = "Weir's own: whether the query still counts an item while a worker has it."};
}

inline Counts ParseQueryCounts(const Settings& settings) {
  return settings.Bool("includesInProgress") ? Counts::kTotal : Counts::kWaiting;
}

}  // namespace weir::scalers
