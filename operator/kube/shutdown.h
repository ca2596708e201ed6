#pragma once

#include <functional>
#include <memory>

#include "base/loop.h"

namespace weir::kube {

// Calls back on the Loop at the first SIGTERM or SIGINT. A second one ends the process at once.
class ShutdownSignal {
 public:
  ShutdownSignal(Loop& loop, std::function<void()> on_signal);
  ~ShutdownSignal();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace weir::kube
