#include "operator/controllers/cluster_watch.h"

#include <algorithm>

namespace weir::controllers {
namespace {

// Pods come and go all the time in a large cluster, and each follower looks at every node.
// Together they get about a quarter of the thread.
constexpr int kRestPerCost = 4;
constexpr Duration kLeastRest = 200ms;
constexpr Duration kLongestRest = 5s;

}  // namespace

ClusterWatch::ClusterWatch(kube::Client& client, kube::WorkQueue& queue,
                           const std::string& watch_namespace, OnSteered on_steered)
    : queue_(queue),
      find_event_([this](const std::string& uid, auto kind) -> const model::ClusterEvent* {
        auto found = events_by_subject_.find({uid, kind});
        if (found == events_by_subject_.end()) return nullptr;
        return &std::ranges::max_element(found->second, {}, [](const auto& entry) {
                  return entry.second.at;
                })->second;
      }),
      notify_(client.loop()),
      nodes_(
          client, {kube::kNodes}, model::ParseNode,
          [this](const kube::Key& key, const model::Node*, const model::Node* node) {
            node != nullptr ? cluster_.SetNode(*node) : cluster_.RemoveNode(key.name);
            Changed();
          },
          [this] { Changed(); }),
      other_pods_(
          client,
          {.resource = kube::kPods,
           .field_selector = "status.phase!=Succeeded,status.phase!=Failed"},
          std::bind_front(decision::ProjectOtherPod, watch_namespace),
          [this, on_steered = std::move(on_steered)](const kube::Key& key, const OtherPod* before,
                                                     const OtherPod* after) {
            auto bound = [](const OtherPod* pod) {
              return pod != nullptr && pod->bound ? &*pod->bound : nullptr;
            };
            MovePod(bound(before), bound(after));
            on_steered(key, after == nullptr ? nullptr : after->steered.get());
          },
          [this] { Changed(); }) {
  for (const std::string& selector : model::ClusterEventSelectors()) {
    events_.emplace_back(
        client,
        kube::Scope{
            .resource = kube::kCoreEvents, .ns = watch_namespace, .field_selector = selector},
        model::ParseClusterEvent, std::bind_front(&ClusterWatch::OnEvent, this),
        [this] { Changed(); });
  }
}

void ClusterWatch::MovePod(const model::BoundPod* before, const model::BoundPod* after) {
  if (before != nullptr && after != nullptr ? *before == *after : before == after) return;
  if (before != nullptr) cluster_.RemovePod(*before);
  if (after != nullptr) cluster_.AddPod(*after);
  Changed();
}

void ClusterWatch::OnEvent(const kube::Key& key, const model::ClusterEvent* before,
                           const model::ClusterEvent* after) {
  if (before != nullptr) {
    auto events = events_by_subject_.find({before->subject_uid, before->kind});
    events->second.erase(key);
    if (events->second.empty()) events_by_subject_.erase(events);
  }
  if (after != nullptr) events_by_subject_[{after->subject_uid, after->kind}][key] = *after;
  Changed();
}

decision::NodeView ClusterWatch::Nodes(const model::PodSpec* pod) const {
  using enum decision::NodeView::State;
  auto forbidden = [](const auto& cache) { return cache.error() && cache.error()->code == 403; };
  if (forbidden(nodes_) || forbidden(other_pods_)) return {kForbidden, nullptr, pod};
  if (!nodes_.synced() || !other_pods_.synced()) return {kLoading, nullptr, pod};
  return {kKnown, &cluster_, pod};
}

bool ClusterWatch::events_settled() const {
  return std::ranges::all_of(events_, [](const auto& c) { return c.synced() || c.error(); });
}

void ClusterWatch::Follow(const kube::Key& key, bool follow) {
  if (follow) {
    followers_.try_emplace(key);
  } else {
    followers_.erase(key);
  }
}

void ClusterWatch::Changed() {
  if (followers_.empty() || notify_.armed()) return;
  std::chrono::nanoseconds costs{};
  for (const auto& [key, cost] : followers_) costs += cost;
  const Duration rest = std::chrono::ceil<Duration>(costs * kRestPerCost);
  notify_.Start(std::clamp(rest, kLeastRest, kLongestRest), [this] {
    for (const auto& [key, cost] : followers_) queue_.Add(key);
  });
}

void ClusterWatch::NoteCost(const kube::Key& key, std::chrono::nanoseconds cost) {
  if (auto follower = followers_.find(key); follower != followers_.end()) follower->second = cost;
}

bool ClusterWatch::MayClaimRoom(const kube::Key& key) {
  if (!claimant_ || (claimant_ == key && awaiting_turn_.empty())) return true;
  if (std::ranges::count(awaiting_turn_, key) == 0) awaiting_turn_.push_back(key);
  return false;
}

void ClusterWatch::SetClaiming(const kube::Key& key, bool claiming) {
  if (claiming && !claimant_) claimant_ = key;
  if (claiming || claimant_ != key) return;
  claimant_.reset();
  for (const kube::Key& waiter : std::exchange(awaiting_turn_, {})) queue_.Add(waiter);
}

}  // namespace weir::controllers
