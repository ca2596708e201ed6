#include "operator/kube/work_queue.h"

#include <utility>

#include "base/backoff.h"

namespace weir::kube {

WorkQueue::WorkQueue(Loop& loop, std::function<void(const Key&)> work)
    : work_(std::move(work)), turn_(loop), alarm_timer_(loop) {}

void WorkQueue::Add(const Key& key) {
  State& state = states_[key];
  if (!state.place) state.place = line_.insert(line_.end(), key);
  if (!turn_.armed()) turn_.Start(0ms, [this] { RunNext(); });
}

void WorkQueue::AddAfter(const Key& key, Duration delay) {
  if (delay <= 0ms) return Add(key);
  // The clock counts nanoseconds, so "never" would overflow into the past.
  const Clock::time_point due = Clock::now() + std::min<Duration>(delay, 24h * 365);
  State& state = states_[key];
  if (state.alarm) {
    if ((*state.alarm)->first <= due) return;
    alarms_.erase(*state.alarm);
  }
  state.alarm = alarms_.emplace(due, key);
  if (state.alarm == alarms_.begin()) SetAlarmTimer();
}

Duration WorkQueue::Retry(const Key& key) {
  const Duration delay = Backoff(++states_[key].failures, 100ms, 30s);
  AddAfter(key, delay);
  return delay;
}

void WorkQueue::Succeeded(const Key& key) {
  const auto state = states_.find(key);
  if (state == states_.end()) return;
  state->second.failures = 0;
  DropIfIdle(state);
}

void WorkQueue::Forget(const Key& key) {
  const auto forgotten = states_.extract(key);
  if (!forgotten) return;
  if (forgotten.mapped().place) line_.erase(*forgotten.mapped().place);
  if (forgotten.mapped().alarm) alarms_.erase(*forgotten.mapped().alarm);
}

void WorkQueue::RunNext() {
  if (line_.empty()) return;
  const Key key = std::move(line_.front());
  line_.pop_front();
  const auto state = states_.find(key);
  state->second.place.reset();
  DropIfIdle(state);
  if (!line_.empty()) turn_.Start(0ms, [this] { RunNext(); });
  work_(key);
}

void WorkQueue::RingAlarms() {
  const Clock::time_point now = Clock::now();
  while (!alarms_.empty() && alarms_.begin()->first <= now) {
    const auto rung = alarms_.extract(alarms_.begin());
    states_[rung.mapped()].alarm.reset();
    Add(rung.mapped());
  }
  if (!alarms_.empty()) SetAlarmTimer();
}

void WorkQueue::SetAlarmTimer() {
  alarm_timer_.Start(std::chrono::ceil<Duration>(alarms_.begin()->first - Clock::now()),
                     [this] { RingAlarms(); });
}

void WorkQueue::DropIfIdle(States::iterator state) {
  const auto& [place, alarm, failures] = state->second;
  if (!place && !alarm && failures == 0) states_.erase(state);
}

}  // namespace weir::kube
