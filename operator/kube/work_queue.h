#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <optional>

#include "base/loop.h"
#include "operator/kube/resource.h"

namespace weir::kube {

// Keys that need attention. A key is held once however often it is added, and `work` runs later on
// the Loop, one key for each turn, in the order of arrival. `work` may use the queue but not
// destroy it.
class WorkQueue {
 public:
  WorkQueue(Loop& loop, std::function<void(const Key&)> work);

  void Add(const Key& key);
  // A key has one alarm, and the earliest request wins. An Add meanwhile does not clear it.
  void AddAfter(const Key& key, Duration delay);
  // Drops all that is held for the key, its turn and its alarm included.
  void Forget(const Key& key);

 private:
  using Clock = std::chrono::steady_clock;
  using Alarms = std::multimap<Clock::time_point, Key>;
  using Line = std::list<Key>;

  struct State {
    std::optional<Line::iterator> place;
    std::optional<Alarms::iterator> alarm;
  };
  using States = std::map<Key, State>;

  void RunNext();
  void RingAlarms();
  void SetAlarmTimer();
  void DropIfIdle(States::iterator state);

  std::function<void(const Key&)> work_;
  States states_;
  Line line_;
  Alarms alarms_;
  Timer turn_;
  Timer alarm_timer_;
};

}  // namespace weir::kube
