#include "operator/placement/diagnose.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "operator/placement/describe.h"
#include "operator/placement/remedy.h"
#include "operator/placement/scheduler_message.h"
#include "operator/placement/survey.h"
#include "operator/placement/wording.h"

namespace weir::placement {
namespace {

using model::Reason;
using Groups = std::span<const NodeGroup>;

constexpr size_t kMaxGroups = 8;
constexpr size_t kMaxMessage = 900;
constexpr size_t kMaxFix = 4096;

// A blocker before the node autoscalers have had their say, and before it is cut to length.
struct Finding {
  Reason reason{};
  std::string headline;
  Groups groups;
  std::string advice;
  std::string fix;
};

int CountNodes(Groups groups) {
  int count = 0;
  for (const NodeGroup& group : groups) count += group.count;
  return count;
}

std::string Sentence(std::string_view text, size_t bytes) {
  std::string sentence = Truncate(Trim(text), bytes);
  return sentence.ends_with('.') ? sentence : sentence + '.';
}

std::string DescribeRequests(const model::PodSpec& pod) {
  std::vector<std::string> requests;
  for (const auto& [name, amount] : pod.requests) requests.push_back(DescribeRequest(name, amount));
  return requests.empty() ? ""
                          : Sentence(fmt::format("The pod asks for {}", ListOf(requests)), 150);
}

std::string Then(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : fmt::format("{} {}", first, second);
}

std::vector<GroupVerdict> Summarise(const model::PodSpec& pod, Groups groups) {
  // At most one group fits and three are full, so those that are lumped together never fit.
  const size_t shown = groups.size() <= kMaxGroups ? groups.size() : kMaxGroups - 1;
  std::vector<GroupVerdict> verdicts;
  for (const NodeGroup& group : groups.first(shown)) {
    const Outcome outcome = group.verdict.outcome;
    verdicts.push_back({
        .count = group.count,
        .examples = {group.names.values.begin(), group.names.values.end()},
        .verdict = outcome == Outcome::kFits   ? "Fits"
                   : outcome == Outcome::kFull ? "Full"
                                               : "Never",
        .message = DescribeTreatment(pod, group),
    });
  }
  if (const Groups rest = groups.subspan(shown); !rest.empty()) {
    const auto& names = rest.front().names.values;
    verdicts.push_back({
        .count = CountNodes(rest),
        .examples = {names.begin(), names.end()},
        .verdict = "Never",
        .message = fmt::format("{} other combinations of obstacles", rest.size()),
    });
  }
  return verdicts;
}

Finding NoNodeFits(const model::PodSpec& pod, Groups groups) {
  if (groups.empty()) {
    return {.reason = Reason::kNoNodeFits,
            .headline = Then("The cluster has no nodes.", DescribeRequests(pod)),
            .advice = "Add a node."};
  }
  const NodeGroup& group = groups.front();
  Remedy remedy = FindRemedy(pod, *group.nearest, group.verdict);
  if (remedy.fix.size() > kMaxFix) remedy.fix.clear();
  return {
      .reason = Reason::kNoNodeFits,
      .headline = "No node can take the pod.",
      .groups = groups,
      .advice = remedy.advice.empty()
                    ? "Add a node that suits the pod, or change what it asks for."
                    : Sentence(fmt::format("Add a node that suits it or, to use {}, {}",
                                           group.nearest->node.name, remedy.advice),
                               250),
      .fix = std::move(remedy.fix),
  };
}

Finding NodesFull(Groups groups, int64_t copies, int64_t waiting) {
  return {
      .reason = Reason::kNodesFull,
      .headline = copies == 0 ? "The nodes that suit the pod have no room now."
                              : fmt::format("The nodes have room for {} of {} waiting pods.",
                                            copies, waiting),
      .groups = groups,
      .advice = "Pods start as others finish; for more at once, add nodes or ask for less.",
  };
}

Finding SchedulerRefuses(const SchedulerMessage& scheduler, std::string advice) {
  return {
      .reason = scheduler.may_clear ? Reason::kNodesFull : Reason::kNoNodeFits,
      .headline = Sentence(fmt::format("The scheduler says: {}", scheduler.verdict), 400),
      .advice = std::move(advice),
  };
}

// Gives the groups whatever space the rest leaves, and the first of them always.
std::string Compose(const model::PodSpec& pod, const std::string& opening, Groups groups,
                    const std::string& closing) {
  constexpr size_t kForOthers = 50;
  std::string text = opening;
  for (size_t i = 0; i < groups.size(); ++i) {
    const size_t space =
        kMaxMessage - std::min(kMaxMessage, text.size() + closing.size() + kForOthers);
    const std::string sentence =
        fmt::format("{}: {}", DescribeMembers(groups[i]), DescribeTreatment(pod, groups[i]));
    if (i > 0 && sentence.size() > space) {
      text += fmt::format(" {} cannot take it either.",
                          Plural(CountNodes(groups.subspan(i)), "other node"));
      break;
    }
    text = Then(text, Sentence(sentence, space));
  }
  return Truncate(Then(text, closing), kMaxMessage);
}

model::Cause ToCause(const Question& question, Finding finding) {
  const Testimony& testimony = question.testimony;
  if (!testimony.provisioning.empty()) {
    const std::string opening = fmt::format(
        "A node is being added. {} {}", Sentence(testimony.provisioning, 250), finding.headline);
    return {Reason::kNodeProvisioning, Compose(question.pod, opening, finding.groups, "")};
  }
  const std::string refusal = testimony.refusal.empty() ? "" : Sentence(testimony.refusal, 280);
  return {finding.reason,
          Compose(question.pod, finding.headline, finding.groups, Then(refusal, finding.advice)),
          std::move(finding.fix)};
}

Diagnosis FromTestimonyAlone(const Question& question, const SchedulerMessage& scheduler) {
  const Testimony& testimony = question.testimony;
  if (scheduler.verdict.empty() && testimony.provisioning.empty() && testimony.refusal.empty()) {
    return {};
  }
  Finding finding = SchedulerRefuses(
      scheduler, Then(DescribeRequests(question.pod),
                      "Weir cannot list nodes here, so compare the pod with them yourself."));
  if (scheduler.verdict.empty()) finding.headline = "The pod has no node.";
  return {.blocker = ToCause(question, std::move(finding))};
}

}  // namespace

Diagnosis Diagnose(const Question& question, const Cluster* cluster) {
  const SchedulerMessage scheduler = ReadSchedulerMessage(question.testimony.scheduler);
  if (cluster == nullptr) return FromTestimonyAlone(question, scheduler);

  const std::vector<NodeGroup> groups = Survey(question.pod, *cluster);
  Diagnosis diagnosis{.groups = Summarise(question.pod, groups)};
  const int64_t waiting = int64_t{question.unbound} + question.wanted;
  if (waiting <= 0) return diagnosis;

  const int64_t copies = groups.empty() ? 0 : groups.front().copies;
  if (copies > 0 && !scheduler.unmodelled.empty()) {
    diagnosis.blocker =
        ToCause(question,
                SchedulerRefuses(
                    scheduler, fmt::format("Taints, labels and room allow {}, so look to the pod's "
                                           "volumes, claims, spread constraints and pod affinity.",
                                           DescribeMembers(groups.front()))));
    return diagnosis;
  }

  // What the scheduler said about the other rules is no newer than the cluster, and often older.
  diagnosis.room = static_cast<int>(
      std::max<int64_t>(0, std::min<int64_t>(copies - question.unbound, question.wanted)));
  if (copies >= waiting) return diagnosis;

  const bool never = groups.empty() || groups.front().verdict.outcome == Outcome::kNever;
  Finding finding = never ? NoNodeFits(question.pod, groups) : NodesFull(groups, copies, waiting);
  if (!scheduler.unmodelled.empty()) {
    finding.headline =
        Then(finding.headline,
             Sentence(fmt::format("The scheduler adds: {}", scheduler.unmodelled), 150));
  }
  diagnosis.blocker = ToCause(question, std::move(finding));
  return diagnosis;
}

}  // namespace weir::placement
