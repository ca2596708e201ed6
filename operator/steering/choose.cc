#include "operator/steering/choose.h"

#include <algorithm>

#include "operator/api/names.h"
#include "operator/placement/describe.h"
#include "operator/placement/fit.h"

namespace weir::steering {
namespace {

using model::Reason;
using Operator = model::NodeRequirement::Operator;

// After so many refusals Weir is plainly missing a rule, and the scheduler chooses.
constexpr size_t kMostRefusals = 5;
constexpr size_t kMostLines = 32;
constexpr int64_t kMostPods = 1'000'000;
constexpr std::string_view kByLabel = "Label:";

bool IsOrderKey(std::string_view key) {
  constexpr std::array kKeys = {"Group",     "Name",       "LessCores",
                                "MoreCores", "LessMemory", "MoreMemory"};
  return std::ranges::count(kKeys, key) > 0 || (key.starts_with(kByLabel) && key != kByLabel);
}

// Group has no say here: a pool has applied it before the pod exists.
bool Precedes(const std::vector<std::string>& order, const model::Node& a, const model::Node& b) {
  for (const std::string_view key : order) {
    if (key == "Name") break;
    if (key.starts_with(kByLabel)) {
      const std::string_view ours = Lookup(a.labels, key.substr(kByLabel.size()));
      const std::string_view theirs = Lookup(b.labels, key.substr(kByLabel.size()));
      if (ours == theirs) continue;
      return theirs.empty() || (!ours.empty() && NaturallyBefore(ours, theirs));
    }
    if (key == "Group") continue;
    const std::string_view resource = key.ends_with("Cores") ? model::kCpu : model::kMemory;
    const int64_t ours = model::AmountOf(a.allocatable, resource);
    const int64_t theirs = model::AmountOf(b.allocatable, resource);
    if (ours != theirs) return key.starts_with("Less") == (ours < theirs);
  }
  return NaturallyBefore(a.name, b.name);
}

bool Enters(const Request& request, const Holding& holding, Time now) {
  const api::Reservation& spec = *holding.spec;
  if (!holding.ActiveAt(now) || !request.open.contains(spec.name)) return false;
  if (!request.wishes.reservation.empty()) return request.wishes.reservation == spec.name;
  return spec.magnetic &&
         (spec.flex || !request.deadline || now + *request.deadline <= holding.window->end);
}

bool MustAvoid(const Request& request, const Holding& holding, Time now) {
  if (holding.refused || !holding.window) return false;
  if (holding.ActiveAt(now)) return true;
  const bool welcome = holding.spec->magnetic && request.open.contains(holding.spec->name);
  return !welcome && request.deadline && now + *request.deadline > holding.window->start;
}

model::Toleration TolerationOf(const std::string& reservation) {
  return {.key = std::string(api::kReservationKey), .value = reservation, .effect = "NoSchedule"};
}

model::NodeRequirement OnReservation(Operator op, std::vector<std::string> names = {}) {
  return {std::string(api::kReservationKey), op, std::move(names)};
}

model::NodeRequirement OnName(Operator op, const std::string& node) {
  return {"metadata.name", op, {node}, true};
}

}  // namespace

std::set<std::string> OpenTo(const Holdings& holdings, std::string_view ns,
                             const StringMap& labels) {
  std::set<std::string> open;
  for (const auto& [name, holding] : holdings) {
    if (holding.spec->OpenTo(ns) && api::Matches(holding.spec->job_selector, labels))
      open.insert(name);
  }
  return open;
}

bool ToleratesReservations(const model::PodSpec& pod) {
  return std::ranges::any_of(pod.tolerations, [](const model::Toleration& toleration) {
    return (toleration.key.empty() || toleration.key == api::kReservationKey) &&
           (toleration.effect.empty() || toleration.effect == "NoSchedule");
  });
}

model::PodSpec AsSteered(const Request& request, const Holdings& holdings, Time now) {
  model::PodSpec pod = request.pod;
  for (const auto& [name, holding] : holdings) {
    if (!Enters(request, holding, now)) continue;
    pod.tolerations.push_back(TolerationOf(name));
    if (name == request.wishes.reservation) pod.node_selector.emplace(api::kReservationKey, name);
  }
  return pod;
}

void Chooser::Book(const std::string& node, const model::PodSpec& pod) {
  const auto found = cluster_.nodes().find(node);
  if (found == cluster_.nodes().end()) return;
  booked_.try_emplace(node, found->second)
      .first->second.load.all.Add({.requests = pod.requests, .host_ports = pod.host_ports});
}

const placement::NodeState& Chooser::Booked(const placement::NodeState& state) const {
  const auto found = booked_.find(state.node.name);
  return found == booked_.end() ? state : found->second;
}

std::optional<model::Cause> Chooser::WhyBarred(const Request& request) const {
  if (auto key = std::ranges::find_if_not(request.wishes.order, IsOrderKey);
      key != request.wishes.order.end()) {
    return model::Cause{Reason::kInvalidSpec,
                        fmt::format("{}: \"{}\" is not one of Group, Name, LessCores, MoreCores, "
                                    "LessMemory, MoreMemory and Label:<key>.",
                                    api::kOrderAnnotation, Truncate(*key, 80))};
  }
  const std::string& name = request.wishes.reservation;
  if (name.empty()) return std::nullopt;
  auto unavailable = [&](std::string_view why) {
    return model::Cause{Reason::kReservationUnavailable,
                        fmt::format("Reservation {} {}.", Truncate(name, 80), why)};
  };
  const auto found = holdings_.find(name);
  if (found == holdings_.end())
    return unavailable("does not exist; `kubectl get wres` lists those that do");
  const Holding& holding = found->second;
  if (!holding.spec->OpenTo(request.ns)) {
    return unavailable(fmt::format(
        "is not open to namespace {}. Its administrator can add that to spec.namespaces",
        request.ns));
  }
  if (!request.open.contains(name))
    return unavailable("has a jobSelector that the Job's labels do not match");
  if (holding.refused) return unavailable("cannot be used: " + holding.message);
  if (!holding.window) return unavailable("has ended. Extend it, or stop naming it");
  if (holding.ActiveAt(now_)) return std::nullopt;
  return model::Cause{Reason::kReservationNotActive,
                      fmt::format("Reservation {} starts at {}. The work waits for it.", name,
                                  FormatTime(holding.window->start))};
}

void Chooser::ApplyReservations(Line& line,
                                std::map<std::string_view, const Holding*>& inside) const {
  for (const auto& [name, holding] : holdings_) {
    if (Enters(line.request, holding, now_)) {
      line.entered.push_back(name);
      line.pod.tolerations.push_back(TolerationOf(name));
      for (const std::string& node : holding.nodes) inside[node] = &holding;
    } else if (MustAvoid(line.request, holding, now_)) {
      line.avoided.insert(holding.nodes.begin(), holding.nodes.end());
    }
  }
}

Chooser::Line& Chooser::LineFor(const Request& request) {
  if (auto known = std::ranges::find(lines_, request, &Line::request); known != lines_.end()) {
    return *known;
  }
  if (lines_.size() == kMostLines) lines_.pop_back();
  Line& line = lines_.emplace_front(Line{request, request.pod, WhyBarred(request)});
  if (line.barred) return line;
  std::map<std::string_view, const Holding*> inside;
  ApplyReservations(line, inside);
  for (const auto& [name, state] : cluster_.nodes()) {
    const auto held = inside.find(name);
    const Holding* holding = held == inside.end() ? nullptr : held->second;
    const StringMap& labels = state.node.labels;
    const bool open = holding != nullptr || (request.wishes.reservation.empty() &&
                                             !labels.contains(api::kReservationKey));
    if (open && !line.avoided.contains(name) &&
        std::ranges::all_of(request.wishes.node_labels,
                            [&](auto& key) { return labels.contains(key); })) {
      line.candidates.push_back({&state, holding});
    }
  }
  std::ranges::sort(line.candidates, [&](const Candidate& a, const Candidate& b) {
    if ((a.holding == nullptr) != (b.holding == nullptr)) return a.holding != nullptr;
    return Precedes(request.wishes.order, a.state->node, b.state->node);
  });
  return line;
}

Choice Chooser::Choose(const Request& request) {
  Line& line = LineFor(request);
  if (line.barred) return {.wait = line.barred};
  const bool told = !request.wishes.node_labels.empty();
  for (; line.next < line.candidates.size(); ++line.next) {
    const auto [state, holding] = line.candidates[line.next];
    const model::Node& node = state->node;
    if (placement::Judge(line.pod, Booked(*state)).copies == 0) continue;
    if (std::ranges::count(request.refused, node.name) > 0 ||
        (!told && request.refused.size() >= kMostRefusals)) {
      line.passed_refused = true;
      continue;
    }
    if (holding == nullptr && request.wishes.empty()) return Unpinned(line, /*fits=*/true);
    Book(node.name, request.pod);
    Choice choice{.node = node.name, .limits = {OnName(Operator::kIn, node.name)}};
    if (holding != nullptr) choice.tolerated = {holding->spec->name};
    for (const std::string& key : request.wishes.node_labels)
      choice.node_labels[key] = node.labels.at(key);
    return choice;
  }
  if (told && line.passed_refused) {
    // It cannot do without a pin, so it waits at a node for the scheduler to relent.
    Request again = request;
    again.refused.clear();
    return Choose(again);
  }
  if (told || (request.wishes.needs_node() && !line.passed_refused))
    return {.wait = Shortage(line)};
  return Unpinned(line, /*fits=*/false);
}

// A pod that fits nowhere may have whatever room comes first, a reservation's included. One that
// fits outside must not race those that were booked inside.
Choice Chooser::Unpinned(const Line& line, bool fits) const {
  Choice choice;
  if (!fits) choice.tolerated = line.entered;
  if (!line.request.wishes.reservation.empty()) {
    choice.limits.push_back(OnReservation(Operator::kIn, line.entered));
  } else if (ToleratesReservations(line.request.pod)) {
    choice.tolerated.clear();
    choice.limits.push_back(OnReservation(Operator::kDoesNotExist));
  }
  for (const std::string& node : line.avoided) {
    // The taint keeps it off the others, and no longer than it must.
    const auto found = cluster_.nodes().find(node);
    if (found == cluster_.nodes().end() ||
        !found->second.node.labels.contains(api::kReservationKey)) {
      choice.limits.push_back(OnName(Operator::kNotIn, node));
    }
  }
  return choice;
}

Room Chooser::Measure(const Request& request) {
  const Line& line = LineFor(request);
  if (line.barred) return {0, *line.barred};
  int64_t pods = 0;
  for (const Candidate& candidate : line.candidates) {
    pods += std::min(placement::Judge(line.pod, Booked(*candidate.state)).copies, kMostPods);
  }
  return {static_cast<int>(std::min(pods, kMostPods)), Shortage(line)};
}

model::Cause Chooser::Shortage(const Line& line) const {
  const api::Wishes& wishes = line.request.wishes;
  const std::string where =
      wishes.reservation.empty()
          ? fmt::format("with the label {}", Join(wishes.node_labels, " and "))
          : fmt::format("of reservation {}", wishes.reservation);
  const bool ever = std::ranges::any_of(line.candidates, [&](const Candidate& candidate) {
    return placement::Judge(line.pod, *candidate.state).outcome != placement::Outcome::kNever;
  });
  if (ever) {
    return {wishes.reservation.empty() ? Reason::kNodesFull : Reason::kReservationFull,
            fmt::format("There is no more room on the {} {}. The work waits for it, and goes "
                        "nowhere else.",
                        Plural(std::ssize(line.candidates), "node"), where)};
  }
  if (line.candidates.empty()) {
    return {wishes.reservation.empty() ? Reason::kNoNodeFits : Reason::kReservationUnavailable,
            fmt::format("There is no node {} that the work may use.", where)};
  }
  placement::Cluster sample;
  sample.SetNode(line.candidates.front().state->node);
  const placement::NodeGroup group = placement::Survey(line.pod, sample).front();
  return {Reason::kNoNodeFits, fmt::format("No node {} could take the pod even when empty. {}: {}.",
                                           where, placement::DescribeMembers(group),
                                           placement::DescribeTreatment(line.pod, group))};
}

}  // namespace weir::steering
