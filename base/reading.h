#pragma once

#include <optional>

namespace weir {

// What a reading's value counts. The right number of Jobs depends on it.
enum class Counts {
  kWaiting,     // items that no worker has taken
  kInProgress,  // only items that workers hold
  kTotal,       // both together: an item counts until it is acknowledged
  kLevel,       // no items at all, but a number of Jobs to keep running
};

// One look at a source of work: what scalers produce and scaling consumes.
struct Reading {
  double value = 0;       // finite and never negative
  double target = 1;      // how much of the value one Job takes
  double activation = 0;  // the threshold behind `active`, for messages
  bool active = false;
  Counts counts = Counts::kTotal;
  // Known only where the source can tell the two apart.
  std::optional<double> waiting;
  std::optional<double> in_flight;

  bool operator==(const Reading&) const = default;
};

}  // namespace weir
