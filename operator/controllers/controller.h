#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "operator/controllers/cluster_watch.h"
#include "operator/controllers/pools/pools.h"
#include "operator/controllers/scaled_job/credentials.h"
#include "operator/controllers/scaled_job/reconciler.h"
#include "operator/controllers/steering/admitter.h"
#include "operator/controllers/steering/reservations.h"
#include "operator/controllers/steering/steerer.h"
#include "operator/decision/watched.h"
#include "operator/kube/event_recorder.h"
#include "operator/kube/turnstile.h"

namespace weir::controllers {

// Watches ScaledJobs, Jobs and pods, and hands each change to the Reconciler that it concerns.
// It exists only in the leader, so a new leader starts from fresh lists.
class Controller {
 public:
  Controller(kube::Client& client, const Options& options, const std::string& identity,
             Metrics& metrics);

  // Nothing is decided before this: a list that has not arrived is not an empty one.
  bool synced() const { return synced_; }
  const std::map<kube::Key, Reconciler>& reconcilers() const { return reconcilers_; }
  const Pools& pools() const { return pools_; }

  // Stops deciding, and briefly waits for Jobs on their way, so that the next leader sees them.
  Task<> Drain();

 private:
  // The Reconciler takes both, so that the cache holds no second copy.
  struct WatchedScaledJob {
    mutable std::shared_ptr<const api::ScaledJob> spec;
    mutable std::shared_ptr<const api::Status> status;
  };
  using WatchedJob = decision::WatchedJob;
  using WatchedPod = decision::WatchedPod;

  static std::optional<WatchedScaledJob> ProjectScaledJob(JsonView object);

  void Reconcile(const kube::Key& key);
  void Steer(Time now);
  void StartOnceSynced();
  void OnScaledJob(const kube::Key& key, const WatchedScaledJob* before,
                   const WatchedScaledJob* after);
  void OnJob(const kube::Key& key, const WatchedJob* before, const WatchedJob* after);
  void OnPod(const kube::Key& key, const WatchedPod* before, const WatchedPod* after);
  void RoutePod(const std::string& ns, const WatchedPod* before, const WatchedPod* after);
  Reconciler* Find(const kube::Key& key);

  bool synced_ = false;
  bool draining_ = false;
  kube::Turnstile chores_;
  kube::WorkQueue queue_;
  kube::EventRecorder events_;
  scalers::Hub hub_;
  Credentials credentials_;
  ClusterWatch cluster_;
  Context context_;
  Pools pools_;
  Handle steering_;
  Reservations reservations_;
  Steerer steerer_;
  Admitter admitter_;
  std::map<kube::Key, Reconciler> reconcilers_;
  std::set<kube::Key> early_runs_;  // seen before their ScaledJob
  kube::Cache<WatchedScaledJob> scaled_jobs_;
  kube::Cache<WatchedJob> jobs_;
  kube::Cache<WatchedPod> pods_;
};

}  // namespace weir::controllers
