#pragma once

#include "base/result.h"
#include "operator/controllers/options.h"

namespace weir::controllers {

// Runs until SIGTERM or SIGINT. Losing the lead is an error: a fresh process is the surest way
// to hold no stale belief.
Result<> RunOperator(Options options);

}  // namespace weir::controllers
