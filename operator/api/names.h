#pragma once

// The labels and annotations that Weir sets or reads.

#include <string_view>

namespace weir::api {

inline constexpr std::string_view kApiVersion = "weir.dev/v1alpha1";
inline constexpr std::string_view kFieldManager = "weir";

// On Jobs and their pods.
inline constexpr std::string_view kScaledJobLabel = "weir.dev/scaled-job";
// On Jobs: the ScaledJob::revision that they were made from.
inline constexpr std::string_view kRevisionAnnotation = "weir.dev/revision";
// On the Jobs and pods that a pool has admitted.
inline constexpr std::string_view kPoolLabel = "weir.dev/pool";
inline constexpr std::string_view kGroupLabel = "weir.dev/group";

// On ScaledJobs, honoured so that KEDA's manifests and runbooks keep their meaning.
inline constexpr std::string_view kKedaPausedAnnotation = "autoscaling.keda.sh/paused";
inline constexpr std::string_view kKedaExcludedLabelsAnnotation =
    "scaledjob.keda.sh/job-excluded-labels";

}  // namespace weir::api
