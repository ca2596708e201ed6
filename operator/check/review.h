#pragma once

// All that can be told of manifests with no cluster.

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/reading.h"
#include "operator/api/scaled_job.h"
#include "operator/api/worker_pool.h"
#include "operator/check/finding.h"

namespace weir::check {

// It is in Weir's API group, or was evidently meant to be.
bool IsWeirs(JsonView object);

// The findings for each object, which may refer to the others. What is not Weir's has none.
std::vector<Findings> Review(const std::vector<JsonView>& objects);

// The parts that a check against a cluster repeats with what it finds there.
Findings ReviewStrategy(const api::ScaledJob& job,
                        const std::vector<std::optional<Reading>>& readings);
Findings ReviewPoolUse(const api::ScaledJob& job, const api::WorkerPool& pool);

}  // namespace weir::check
