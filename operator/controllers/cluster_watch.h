#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "operator/decision/plan.h"
#include "operator/decision/watched.h"
#include "operator/kube/cache.h"
#include "operator/kube/work_queue.h"
#include "operator/model/cluster_event.h"
#include "operator/placement/cluster.h"
#include "operator/steering/work.h"

namespace weir::controllers {

// What pending pods depend on: the nodes, everybody's pods on them, and the Events of
// autoscalers, kubelets and the Job controller. Scaling goes on without any of it.
class ClusterWatch {
 public:
  // It is given the pods, other than executions', that have or had Weir's gate.
  using OnSteered = std::function<void(const kube::Key&, const steering::Pod*)>;

  ClusterWatch(kube::Client& client, kube::WorkQueue& queue, const std::string& watch_namespace,
               OnSteered on_steered);

  // Executions' pods come from the controller's own watch. One watch then both takes a pod off
  // the list of unbound ones and puts it on its node, and room is never counted twice.
  void MovePod(const model::BoundPod* before, const model::BoundPod* after);

  decision::NodeView Nodes(const model::PodSpec* pod) const;
  const executions::FindEvent& find_event() const { return find_event_; }
  // False until the first Events have been listed, or have proved out of reach.
  bool events_settled() const;

  // A follower is queued shortly after any change.
  void Follow(const kube::Key& key, bool follow);
  void Changed();
  // How long the key's last turn took, if it is a follower.
  void NoteCost(const kube::Key& key, std::chrono::nanoseconds cost);

  // ScaledJobs that wait for room take turns at it, each until the scheduler has seen its pods.
  // Otherwise a node that joins would be filled once by each. One that is refused is queued when
  // the turn ends.
  bool MayClaimRoom(const kube::Key& key);
  void SetClaiming(const kube::Key& key, bool claiming);

 private:
  using OtherPod = decision::OtherPod;
  using Subject = std::pair<std::string, model::ClusterEvent::Kind>;

  void OnEvent(const kube::Key& key, const model::ClusterEvent* before,
               const model::ClusterEvent* after);

  kube::WorkQueue& queue_;
  placement::Cluster cluster_;
  std::map<Subject, std::map<kube::Key, model::ClusterEvent>> events_by_subject_;
  executions::FindEvent find_event_;
  std::map<kube::Key, std::chrono::nanoseconds> followers_;  // with their costs
  std::optional<kube::Key> claimant_;
  std::vector<kube::Key> awaiting_turn_;
  Timer notify_;
  kube::Cache<model::Node> nodes_;
  kube::Cache<OtherPod> other_pods_;
  std::list<kube::Cache<model::ClusterEvent>> events_;
};

}  // namespace weir::controllers
