#pragma once

#include <map>
#include <memory>
#include <string>

#include "operator/api/status.h"
#include "operator/api/worker_pool.h"
#include "operator/controllers/context.h"
#include "operator/kube/cache.h"
#include "operator/steering/holdings.h"

namespace weir::controllers {

// Watches Reservations, gives them nodes and keeps the nodes' marks true. A mark names its
// reservation, so one that has outlived its reason is found and removed without any finalizer.
class Reservations {
 public:
  Reservations(const Handle& handle, const std::function<void()>& on_state);

  // They have been listed, or the server has said that they cannot be.
  bool settled() const;
  // Why they cannot be listed, or empty.
  std::string WhyUnknown() const;
  bool idle() const { return cache_.size() == 0 && marking_.empty(); }

  void Reconcile(const placement::Cluster& cluster, Time now);
  // Null until Reconcile has seen the latest edit.
  const steering::Holdings* holdings() const { return stale_ ? nullptr : &holdings_; }

  // Whether any has a say in where such a pod goes.
  bool Concern(std::string_view ns, bool has_deadline, bool tolerates, Time now) const;
  // How many nodes each of the pool's groups must have ready.
  std::map<std::string, int> NeedsOf(const api::WorkerPool& pool, Time now) const;

 private:
  struct Watched {
    std::shared_ptr<const api::Reservation> spec;
    api::Condition ready;
  };
  struct Told {
    std::string uid;
    api::Condition ready;
    std::string status;
  };

  static Watched Project(JsonView object);
  bool Serves(const api::Reservation& reservation) const;
  void Allot(const placement::Cluster& cluster, Time now);
  void Record(const steering::Holding& holding, Time now);
  void KeepMarks(const placement::Cluster& cluster, Time now);
  Task<> Mark(std::map<std::string, steering::NodeMark> marks);
  Task<> Write(std::string name, kube::Request request);

  const Handle& handle_;
  steering::Holdings holdings_;
  bool stale_ = true;
  std::map<std::string, Told> told_;
  std::string forbidden_;  // the API server's refusal to let a node be changed
  TaskScope marking_;
  std::map<std::string, TaskScope> writing_;
  kube::Cache<Watched> cache_;
};

// Reads the node and writes the mark, trying again if the node changes meanwhile.
Task<kube::ApiResult> MarkNode(kube::Client& client, std::string node, steering::NodeMark mark);

}  // namespace weir::controllers
