#pragma once

#include <memory>
#include <string>
#include <vector>

#include "operator/api/pool_status.h"
#include "operator/api/status.h"
#include "operator/controllers/tally.h"
#include "operator/kube/client.h"
#include "operator/kube/resource.h"

namespace weir::controllers {

// What one ScaledJob contributes to a scrape. Its series are drawn from its status at that moment,
// so they cost nothing between scrapes and go when it goes.
struct Sample {
  kube::Key key;
  std::vector<api::TriggerStatus> triggers;
  api::ExecutionCounts executions;
  bool ready = false;
  std::string reason;  // why it is suspended, if it is
  Tally tally;
};

struct Scrape {
  std::vector<Sample> scaled_jobs;
  std::vector<std::pair<std::string, api::PoolStatus>> pools;
};

// Safe from any thread.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void CountRequest(kube::Method method, int code);
  void ObserveStart(Duration latency);
  void SetLeader(bool leader);

  // In Prometheus's text format.
  std::string Render(const Scrape& scrape, Time now) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::controllers
