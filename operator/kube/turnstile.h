#pragma once

#include <list>

#include "base/async.h"

namespace weir::kube {

// Lets a fixed number of coroutines through at a time, in the order in which they came.
class Turnstile {
 public:
  Turnstile(Loop& loop, int capacity) : loop_(loop), free_(capacity) {}

  // A place in the line and then inside, given up when it is destroyed.
  class Ticket {
   public:
    explicit Ticket(Turnstile& turnstile) : turnstile_(turnstile), called_(turnstile.loop_) {
      if (turnstile_.free_ > 0) {
        --turnstile_.free_;
      } else {
        place_ = turnstile_.line_.insert(turnstile_.line_.end(), this);
      }
    }
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket() {
      if (place_) {
        turnstile_.line_.erase(*place_);
      } else {
        turnstile_.CallNext();
      }
    }

    Task<> Enter() {
      if (place_) co_await called_;
    }

   private:
    friend class Turnstile;
    Turnstile& turnstile_;
    Promise<> called_;
    std::optional<std::list<Ticket*>::iterator> place_;
  };

 private:
  void CallNext() {
    if (line_.empty()) {
      ++free_;
      return;
    }
    line_.front()->place_.reset();
    line_.front()->called_.Set();
    line_.pop_front();
  }

  Loop& loop_;
  int free_;
  std::list<Ticket*> line_;
};

}  // namespace weir::kube
