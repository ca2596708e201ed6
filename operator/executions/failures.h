#pragma once

#include "operator/api/scaled_job.h"
#include "operator/executions/ledger.h"

namespace weir::executions {

// The run of failures after one more execution has ended. A success ends it. Interruptions, and
// executions of an earlier spec, say nothing about this one.
api::Failures CountFailure(api::Failures failures, const News::End& end, const api::ScaledJob& spec,
                           int64_t highest_sequence, Time now);

}  // namespace weir::executions
