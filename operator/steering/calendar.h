#pragma once

// When a reservation is in force.

#include <optional>

#include "operator/api/reservation.h"

namespace weir::steering {

struct Window {
  Time start;
  Time end = Time::max();  // the first instant that is outside it

  bool operator==(const Window&) const = default;
};

// Gives it an error if its time zone is unknown. Reads the system's zone data, once for each zone.
api::Reservation WithZoneChecked(api::Reservation reservation);

// The window that `time` is in, or else the next. Repeats keep their local time of day.
std::optional<Window> WindowFrom(const api::Reservation& reservation, Time time);

// Whether both are ever in force together, from `now` on.
bool Coincide(const api::Reservation& a, const api::Reservation& b, Time now);

}  // namespace weir::steering
