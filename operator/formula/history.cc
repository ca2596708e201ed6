#include "operator/formula/history.h"

#include <cmath>

namespace weir::formula {
namespace {

using Periods = std::chrono::duration<int64_t, std::ratio<kSamplePeriod / 1s>>;

Periods PeriodOf(Time time) { return std::chrono::floor<Periods>(time.time_since_epoch()); }

}  // namespace

void History::Record(Metric metric, Time time, double value) {
  if (!std::isfinite(value)) return;
  std::vector<Sample>& samples = samples_[metric];
  while (!samples.empty() && samples.back().time > time) samples.pop_back();
  if (!samples.empty() && PeriodOf(samples.back().time) == PeriodOf(time)) {
    samples.back().value = value;
    return;
  }
  std::erase_if(samples, [oldest = PeriodOf(time) - Periods(kMaxSamples)](const Sample& sample) {
    return PeriodOf(sample.time) <= oldest;
  });
  samples.push_back({time, value});
}

std::span<const Sample> History::Samples(Metric metric) const {
  const auto found = samples_.find(metric);
  if (found == samples_.end()) return {};
  return found->second;
}

}  // namespace weir::formula
