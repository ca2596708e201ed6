#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/task.h"
#include "base/time.h"
#include "operator/kube/client.h"
#include "operator/kube/resource.h"

namespace weir::kube {

struct LeaseOptions {
  Key lease;
  std::string identity;
  // When false the Lease is only a heartbeat: it is taken whoever holds it, and never lost.
  bool exclusive = true;
  Duration duration = 15s;        // how long others wait for a silent leader
  Duration renew_deadline = 10s;  // how long a leader goes on without a renewal
  Duration retry_period = 2s;
};

// Competes for a Lease and keeps it renewed. Each callback runs at most once, on the Loop, never
// inside the constructor, and must not destroy the election. After `on_lost` it competes no more.
class LeaderElection {
 public:
  LeaderElection(Client& client, LeaseOptions options, std::function<void()> on_elected,
                 std::function<void()> on_lost);
  ~LeaderElection();

  // Reads the clock, so it is right even on the first instruction after the process was frozen.
  bool MayWrite() const;

  // Stops competing and hands the Lease back, within a few seconds. True if it did hand it back.
  Task<bool> Release();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// The host's name, which is the pod's, and a random suffix.
std::string UniqueIdentity();

// Who is renewing the Lease, if anyone. It needs only `get`. A Lease that looks stale is observed
// for a few seconds, because this machine's clock may be wrong.
Task<Result<std::optional<std::string>>> LiveHolder(Client& client, Key lease);

}  // namespace weir::kube
