#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace weir::api {

// A Reservation, with every default applied.
struct Reservation {
  enum class Repeat { kNever, kDaily, kWeekdays, kWeekly };

  std::string name;
  std::string uid;
  int64_t generation = 0;
  Time created;

  Time start;
  std::optional<Duration> length;  // without it, until the object is deleted
  Repeat repeat = Repeat::kNever;
  std::string time_zone = "UTC";

  std::vector<std::string> nodes;
  StringMap node_selector;
  int node_count = 0;  // 0 where the nodes are named

  std::vector<std::string> namespaces;
  StringMap job_selector;
  bool magnetic = false;
  bool flex = false;

  std::vector<std::string> held;  // from the status
  std::string error;              // begins with the path of its field

  bool OpenTo(std::string_view ns) const;
};

// For an object that has passed the CRD's schema; this checks what a schema cannot.
Reservation ParseReservation(JsonView object);

// Whether `labels` has every pair of `selector`.
bool Matches(const StringMap& selector, const StringMap& labels);

}  // namespace weir::api
