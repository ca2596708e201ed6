#pragma once

#include <string>
#include <vector>

#include "operator/convert/arm.h"

namespace weir::convert {

// Jobs become ScaledJobs or CronJobs, and environments WorkerPools. Any other resource gets a note.
std::vector<Draft> ConvertContainerApps(std::vector<AzureResource> resources);

// The job's pod spec. The Secrets whose values the input holds are added to the draft.
Json ConvertPod(const Field& properties, const std::string& job, Draft& draft);

// Each of a job's secrets becomes a Secret with this one key.
inline constexpr const char* kSecretKey = "value";
std::string SecretName(const std::string& job, const std::string& secret);

}  // namespace weir::convert
