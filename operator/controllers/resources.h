#pragma once

#include "operator/api/names.h"
#include "operator/kube/resource.h"

namespace weir::controllers {

inline constexpr kube::Resource kScaledJobs{api::kApiVersion, "scaledjobs", "ScaledJob"};
inline constexpr kube::Resource kWorkerPools{api::kApiVersion, "workerpools", "WorkerPool"};
inline constexpr kube::Resource kReservations{api::kApiVersion, "reservations", "Reservation"};
inline constexpr kube::Resource kAuthentications{api::kApiVersion, "triggerauthentications",
                                                 "TriggerAuthentication"};
inline constexpr kube::Resource kClusterAuthentications{
    api::kApiVersion, "clustertriggerauthentications", "ClusterTriggerAuthentication"};

}  // namespace weir::controllers
