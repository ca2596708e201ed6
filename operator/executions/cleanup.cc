#include "operator/executions/cleanup.h"

#include <algorithm>

namespace weir::executions {

std::vector<Deletion> Outdated(const api::ScaledJob& spec, const Ledger& ledger) {
  std::vector<Deletion> deletions;
  for (const auto& [sequence, execution] : ledger.open()) {
    if (!execution.job || execution.job->terminating || !execution.holds_slot()) continue;
    if (execution.revision == spec.revision) continue;
    const bool never_started = execution.NeverStarted();
    if (!never_started && !spec.retention.replace_running) continue;
    deletions.push_back(
        {.sequence = sequence,
         .name = execution.name,
         .uid = execution.job->uid,
         .resource_version = spec.retention.replace_running ? "" : execution.job->resource_version,
         .foreground = spec.retention.foreground,
         .replaced = model::Cause{
             model::Reason::kReplaced,
             fmt::format("The ScaledJob was edited (generation {}), and {}", spec.generation,
                         never_started ? "this Job had not started, so no work was lost."
                                       : "rollout.strategy asks for running Jobs to be deleted. "
                                         "With gradual they finish.")}});
  }
  return deletions;
}

std::vector<Deletion> Displaced(const Ledger& ledger, const std::string& pool,
                                const std::set<std::string>& groups,
                                const std::set<std::string>& nodes) {
  std::vector<Deletion> deletions;
  for (const auto& [sequence, execution] : ledger.open()) {
    if (!execution.job || execution.job->terminating || !execution.holds_slot()) continue;
    if (execution.berth.pool != pool) continue;
    bool bound = false;
    std::string vacated;
    for (const auto& [uid, pod] : execution.pods) {
      bound |= !pod.node.empty();
      if (pod.phase <= model::Pod::Phase::kRunning && nodes.contains(pod.node)) vacated = pod.node;
    }
    Deletion deletion{.sequence = sequence, .name = execution.name, .uid = execution.job->uid};
    if (!vacated.empty()) {
      deletion.replaced = {model::Reason::kEvicted,
                           fmt::format("The formula of pool {} removed node {} without waiting for "
                                       "its work. With $NodeDeallocationOption = taskcompletion it "
                                       "would wait.",
                                       pool, vacated)};
    } else if (!bound && execution.NeverStarted() && groups.contains(execution.berth.group)) {
      deletion.resource_version = execution.job->resource_version;
      deletion.replaced = {model::Reason::kReplaced,
                           fmt::format("Group {} of pool {} gave it no node within "
                                       "provisioningTimeout, so another group is tried. This Job "
                                       "had not started, so no work was lost.",
                                       execution.berth.group, pool)};
    }
    if (deletion.replaced) deletions.push_back(std::move(deletion));
  }
  return deletions;
}

std::vector<Deletion> BeyondHistory(const api::Retention& retention, const Ledger& ledger,
                                    const api::Memory& saved) {
  using enum model::Job::Outcome;
  std::vector<Deletion> deletions;
  for (auto [outcome, limit] :
       {std::pair(kSucceeded, retention.succeeded), std::pair(kFailed, retention.failed)}) {
    if (std::cmp_less_equal(ledger.history().size(), limit)) continue;
    std::vector<std::pair<Time, int64_t>> kept;
    for (const auto& [sequence, job] : ledger.history()) {
      if (job.outcome == outcome && !job.terminating) kept.emplace_back(job.finished, sequence);
    }
    const size_t excess = kept.size() - std::min<size_t>(kept.size(), limit);
    std::ranges::partial_sort(kept, kept.begin() + static_cast<ptrdiff_t>(excess));
    kept.resize(excess);
    for (const auto& [finished, sequence] : kept) {
      if (sequence > saved.sequence || finished > saved.accounted_until) continue;
      const model::Job& job = ledger.history().at(sequence);
      deletions.push_back({.sequence = sequence, .name = job.name, .uid = job.uid});
    }
  }
  return deletions;
}

}  // namespace weir::executions
