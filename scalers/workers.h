#pragma once

#include <functional>
#include <memory>

namespace weir::scalers {

// Threads for calls that block. One starts whenever none is idle, so that a hung call delays no
// other, and ends when it has been idle for a while.
class Workers {
 public:
  Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  // Waits only a moment: calls that still hang are left to end with the process.
  ~Workers();

  void Run(std::function<void()> work);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace weir::scalers
