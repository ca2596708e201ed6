#pragma once

// The keys that all Redis triggers share: where the servers are, and how to log in.

#include <string>
#include <vector>

#include "scalers/redis/connection.h"
#include "scalers/settings.h"

namespace weir::scalers::redis {

enum class Topology { kSingle, kSentinel, kCluster };

struct Deployment {
  Topology topology = Topology::kSingle;
  std::vector<Endpoint> endpoints;  // the server, the sentinels, or some of the cluster's nodes
  Login login;
  std::string master;  // the sentinels' name for it
  std::string sentinel_username;
  std::string sentinel_password;
};

Keys DeploymentKeys(Topology topology);
Result<Deployment> ParseDeployment(const Settings& settings, Topology topology);

}  // namespace weir::scalers::redis
