#pragma once

// How a formula reads a metric.

#include <span>
#include <string_view>

#include "operator/formula/call.h"
#include "operator/formula/history.h"

namespace weir::formula {

// One metric's samples up to the time of the run, oldest first.
struct Series {
  Series(const History& history, Metric which, Time now);

  Metric metric;
  std::span<const Sample> samples;
};

struct Method {
  std::string_view name;
  Arity arity;
  Checked<Value> (*run)(const Series&, const Call&);
};

std::span<const Method> Methods();

// What the metric's bare name gives.
Checked<double> Newest(const Series& series, Position position);

}  // namespace weir::formula
