#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace weir {

using Duration = std::chrono::milliseconds;
using Time = std::chrono::time_point<std::chrono::system_clock, Duration>;
using namespace std::chrono_literals;

// The wall clock. Pure code takes a Time instead of calling this.
Time Now();

// RFC 3339, with any offset and any number of fraction digits.
std::optional<Time> ParseTime(std::string_view text);

// "2027-01-15T08:00:00Z", as Kubernetes writes a Time.
std::string FormatTime(Time time);

// With the six fraction digits that Kubernetes demands of a MicroTime.
std::string FormatMicroTime(Time time);

// Go's notation: "30s", "1m30s", "1.5h", "250ms". At most a century, and never negative.
Result<Duration> ParseDuration(std::string_view text);

// The two largest units, for people: "250ms", "45s", "2m30s", "3h5m", "2d4h".
std::string FormatDuration(Duration duration);

}  // namespace weir
