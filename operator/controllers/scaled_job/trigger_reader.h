#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "operator/api/scaled_job.h"
#include "operator/controllers/context.h"
#include "operator/decision/record.h"
#include "scalers/hub.h"

namespace weir::controllers {

// One trigger, kept open with current credentials.
class TriggerReader {
 public:
  // `spec` must outlive it, and `trigger` is one of its own.
  TriggerReader(Context& context, const api::ScaledJob& spec, const api::Trigger& trigger,
                std::function<void()> look_now);

  // One at a time.
  Task<decision::TriggerOutcome> Read();
  // True if it uses that authentication object, which the next Read then looks at again.
  bool AuthenticationChanged(const kube::Key& object);

 private:
  // True if the trigger was opened with new settings.
  Task<tl::expected<bool, model::Cause>> Refresh();

  Context& context_;
  const api::ScaledJob& spec_;
  const api::Trigger& trigger_;
  std::function<void()> look_now_;
  scalers::TriggerConfig config_;
  std::unique_ptr<scalers::Trigger> open_;
  Time refreshed_;
};

}  // namespace weir::controllers
