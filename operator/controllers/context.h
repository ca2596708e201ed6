#pragma once

#include <algorithm>

#include "operator/controllers/options.h"
#include "operator/kube/client.h"
#include "operator/kube/work_queue.h"

namespace weir::kube {
class EventRecorder;
class Turnstile;
}  // namespace weir::kube
namespace weir::scalers {
class Hub;
}

namespace weir::controllers {

class ClusterWatch;
class Credentials;
class Metrics;
class Pools;
class Reservations;
class Steerer;

// What all reconcilers share. It outlives them, and is used on one Loop.
struct Context {
  const Options& options;
  kube::Client& client;
  // For requests that every ScaledJob may make at once: status writes and template checks. They
  // wait here, before they are built, so that they take little memory and no Job waits behind them.
  kube::Turnstile& chores;
  kube::WorkQueue& queue;
  kube::EventRecorder& events;
  scalers::Hub& hub;
  Credentials& credentials;
  ClusterWatch& cluster;
  Metrics& metrics;
  Pools& pools;
  Reservations& reservations;
  Steerer& steerer;
};

// One ScaledJob's or pool's hold on the Context. Its I/O never decides anything: it leaves a result
// and wakes the reconciler.
struct Handle {
  Context& context;
  kube::Key key;

  void Wake() const { context.queue.Add(key); }
  void WakeAt(Time at) const { context.queue.AddAfter(key, std::max(at - Now(), 1ms)); }
};

// `delay` after `since`, or now if the clock has been set back to before `since`.
inline Time DueAfter(Time since, Duration delay, Time now) {
  return now < since ? now : since + delay;
}

}  // namespace weir::controllers
