#include "operator/kube/work_queue.h"

#include <algorithm>
#include <utility>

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
  work_(key);
  if (!line_.empty()) turn_.Start(0ms, [this] { RunNext(); });  // after what the work has posted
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
  if (!state->second.place && !state->second.alarm) states_.erase(state);
}

}  // namespace weir::kube
