#pragma once

#include <algorithm>

#include "base/time.h"

namespace weir {

// The delay after `failures` failures in a row: `first`, doubling up to `limit`. None gives zero.
constexpr Duration Backoff(int failures, Duration first, Duration limit) {
  if (failures <= 0) return Duration::zero();
  Duration delay = first;
  for (int i = 1; i < failures && delay < limit; ++i) delay *= 2;
  return std::min(delay, limit);
}

}  // namespace weir
