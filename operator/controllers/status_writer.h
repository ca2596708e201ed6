#pragma once

#include <string>

#include "operator/api/status.h"
#include "operator/controllers/context.h"

namespace weir::controllers {

// Replaces an object's status, unless another object has taken its name.
kube::Request StatusPatch(const kube::Resource& kind, const kube::Key& key, const std::string& uid,
                          const Json& status);

// Keeps the stored status in step: a change of reason at once, of figures at most every 5 s.
class StatusWriter {
 public:
  StatusWriter(const Handle& handle, std::string uid, api::Status stored);

  // Writes now, or arranges to be woken when it is time to.
  void Sync(const api::Status& status, Time now);
  const api::Status& stored() const { return stored_; }

 private:
  Task<> Write(api::Status status);

  const Handle& handle_;
  std::string uid_;
  api::Status stored_;
  Time last_attempt_;
  int failures_ = 0;
  TaskScope task_;
};

}  // namespace weir::controllers
