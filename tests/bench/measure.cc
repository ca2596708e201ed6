#include "tests/bench/measure.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <vector>

#include <malloc.h>

namespace weir::bench {
namespace {

void EvictCaches() {
  constexpr size_t kLine = 64;
  static std::vector<unsigned char> ballast(size_t{96} << 20);
  for (size_t i = 0; i < ballast.size(); i += kLine) ++ballast[i];
  benchmark::DoNotOptimize(ballast.data());
  benchmark::ClobberMemory();
}

}  // namespace

double HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

void Measure(benchmark::State& state, const std::function<void()>& pass) {
  for ([[maybe_unused]] auto iteration : state) pass();
  std::array<double, 5> times{};
  for (double& time : times) {
    EvictCaches();
    const std::clock_t start = std::clock();
    pass();
    time = 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  }
  std::ranges::sort(times);
  state.counters["cold_ms"] = times[times.size() / 2];
}

}  // namespace weir::bench
