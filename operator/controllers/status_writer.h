#pragma once

#include <functional>
#include <string>

#include "operator/controllers/context.h"
#include "operator/decision/record.h"

namespace weir::controllers {

// Replaces an object's status, unless another object has taken its name.
kube::Request StatusPatch(const kube::Resource& kind, const kube::Key& key, const std::string& uid,
                          const Json& status);

// Keeps the stored status in step: a change of reason at once, of figures at most every 5 s.
class StatusWriter {
 public:
  StatusWriter(const Handle& handle, const kube::Resource& kind, std::string uid)
      : handle_(handle), kind_(kind), uid_(std::move(uid)) {}

  // Whether to write a change now. If it must wait, the owner is woken when it is time.
  bool Due(decision::Urgency urgency, Time now);
  // Writes `status` as it stands when its turn comes, and then copies that to `stored`.
  template <class Status>
  void Write(const Status& status, Status& stored) {
    task_.Spawn(Send([&](Json& json) -> Commit {
      json = ToJson(status);
      return [&stored, written = status] { stored = written; };
    }));
  }

 private:
  using Commit = std::function<void()>;

  Task<> Send(std::function<Commit(Json&)> draft);

  const Handle& handle_;
  const kube::Resource& kind_;
  std::string uid_;
  Time last_attempt_;
  int failures_ = 0;
  TaskScope task_;
};

}  // namespace weir::controllers
