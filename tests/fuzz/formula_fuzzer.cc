// Parses any bytes as a formula, and runs what parses on an empty history and on a patchy one.

#include <cstdint>
#include <cstdlib>
#include <limits>

#include "operator/formula/formula.h"

namespace weir::formula {
namespace {

constexpr Time kNow{1'800'000'000s};

History PatchyHistory() {
  History history;
  for (int age = kMaxSamples - 1; age >= 0; --age) {
    const Time time = kNow - age * kSamplePeriod;
    history.Record(Metric::kPendingTasks, time, age % 7);
    if (age % 3 != 0) history.Record(Metric::kActiveTasks, time, age);
    if (age < 4) history.Record(Metric::kQueueLength, time, std::numeric_limits<double>::max());
  }
  return history;
}

void Require(bool holds) {
  if (!holds) std::abort();
}

void CheckFault(const Fault& fault, std::string_view text) {
  Require(fault.message.starts_with("Line ") && fault.message.size() < 512);
  Require(fault.position.offset <= text.size());
}

void CheckOutcome(const Outcome& outcome) {
  Require(outcome.results.size() <= kMaxResultBytes);
  for (const Target& target : {outcome.dedicated, outcome.low_priority}) {
    Require(target.nodes >= 0 && target.nodes <= std::numeric_limits<int32_t>::max());
    Require(target.assigned || target.nodes == 3);
  }
}

void Exercise(std::string_view text) {
  static const History kEmpty;
  static const History kPatchy = PatchyHistory();
  const Checked<Formula> formula = Parse(text);
  if (!formula) return CheckFault(formula.error(), text);
  for (const History* history : {&kEmpty, &kPatchy}) {
    const Checked<Outcome> outcome = Evaluate(
        *formula,
        {.now = kNow, .history = *history, .target_dedicated = 3, .target_low_priority = 3});
    outcome ? CheckOutcome(*outcome) : CheckFault(outcome.error(), text);
  }
}

}  // namespace
}  // namespace weir::formula

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  weir::formula::Exercise({reinterpret_cast<const char*>(data), size});
  return 0;
}
