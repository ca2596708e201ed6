#pragma once

#include "base/loop.h"

namespace weir::controllers {

// Keeps the process's resident memory close to what it uses. Make it before any thread starts.
class Footprint {
 public:
  explicit Footprint(Loop& loop);

 private:
  void TrimHeap();

  Timer timer_;
};

}  // namespace weir::controllers
