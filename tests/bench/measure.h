#pragma once

#include <functional>

#include <benchmark/benchmark.h>

namespace weir::bench {

// In use, with the allocator's own overhead.
double HeapBytes();

// Times `pass` over and over, and then adds the counter `cold_ms`: its median CPU time when the
// processor's caches hold none of its data. Repeating flatters a size that fits in them, so growth
// is best read from the counter.
void Measure(benchmark::State& state, const std::function<void()>& pass);

}  // namespace weir::bench
