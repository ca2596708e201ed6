#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/async.h"
#include "scalers/scaler.h"

namespace weir::scalers {

// Gives one scaler what all of them need: a deadline, retries with backoff, and sane readings.
// It lives on the Runtime's Loop.
class Supervisor {
 public:
  using Answer = Promise<Result<Reading>>;

  Supervisor(Loop& loop, std::unique_ptr<Scaler> scaler, Duration deadline,
             std::function<void()> look_now);

  // Answers with a reading begun after this call, or with the error while the scaler is failing.
  void Request(Answer answer);

 private:
  void Hint();
  Task<> Serve();
  Task<> Recover();
  Task<Result<Reading>> ReadOnce();

  Loop& loop_;
  Duration deadline_;
  std::function<void()> look_now_;
  std::chrono::steady_clock::time_point hints_spent_until_;
  Timer delayed_hint_;
  bool has_worked_ = false;
  std::optional<Error> failure_;
  std::vector<Answer> waiting_;
  std::unique_ptr<Scaler> scaler_;
  TaskScope scope_;
};

}  // namespace weir::scalers
