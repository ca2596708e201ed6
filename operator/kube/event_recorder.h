#pragma once

#include <memory>
#include <string>

#include "operator/kube/client.h"
#include "operator/kube/resource.h"

namespace weir::kube {

struct Event {
  Resource kind;
  Key object;
  std::string uid;
  bool warning = false;
  std::string reason;
  std::string action;
  std::string note;  // cut to the API's limit
};

// Writes events.k8s.io/v1 Events, one at a time and with best effort. Repeats of an event become a
// series. It needs `create` and `patch`.
class EventRecorder {
 public:
  // `controller` is a qualified name such as "example.com/operator".
  EventRecorder(Client& client, std::string controller, std::string instance);
  ~EventRecorder();

  void Record(Event event);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::kube
