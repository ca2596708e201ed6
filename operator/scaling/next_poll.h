#pragma once

#include <cstdint>

#include "base/time.h"

namespace weir::scaling {

// When to poll after a reading at `last`: within `interval`, and no sooner than half of it.
//
// Each `seed` has a beat of its own, so that ScaledJobs that were read together, after a restart or
// an outage, do not stay together. Beats are 10 ms apart, so that those on one share a write.
inline Time NextPoll(Time last, Duration interval, uint64_t seed) {
  const Duration phase = 10ms * static_cast<uint32_t>(seed);
  const Time latest = last + interval;
  return latest - (latest.time_since_epoch() + phase) % (interval / 2);
}

}  // namespace weir::scaling
