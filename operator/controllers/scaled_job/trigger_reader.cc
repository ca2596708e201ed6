#include "operator/controllers/scaled_job/trigger_reader.h"

#include "operator/controllers/scaled_job/credentials.h"

namespace weir::controllers {
namespace {

// So that a rotated Secret is in use before the old value is revoked.
constexpr Duration kRefreshEvery = 1min;

model::Cause AsCause(Error error) {
  return {model::Reason::kTriggerError, std::move(error.message)};
}

}  // namespace

TriggerReader::TriggerReader(Context& context, const api::ScaledJob& spec,
                             const api::Trigger& trigger, std::function<void()> look_now)
    : context_(context), spec_(spec), trigger_(trigger), look_now_(std::move(look_now)) {}

bool TriggerReader::AuthenticationChanged(const kube::Key& object) {
  const auto& ref = trigger_.authentication;
  if (!ref || object != kube::Key{ref->cluster_scoped ? "" : spec_.ns, ref->name}) return false;
  refreshed_ = {};
  return true;
}

Task<tl::expected<bool, model::Cause>> TriggerReader::Refresh() {
  refreshed_ = Now();
  auto config = co_await context_.credentials.Resolve(spec_, trigger_);
  if (open_ && (config ? *config == config_ : config.error().transient)) co_return false;
  // Kept until the new one is open, so that a connection that they share stays up.
  const auto previous = std::move(open_);
  if (!config) co_return tl::make_unexpected(std::move(config.error().cause));
  config_ = std::move(*config);
  WEIR_CO_TRY(open_, context_.hub.Open(config_, look_now_).map_error(AsCause));
  co_return true;
}

Task<decision::TriggerOutcome> TriggerReader::Read() {
  const Time now = Now();
  const bool stale = !open_ || now >= DueAfter(refreshed_, kRefreshEvery, now);
  if (stale) WEIR_CO_CHECK(co_await Refresh());
  Result<Reading> reading = co_await open_->Read();
  if (!reading && !stale) {
    WEIR_CO_TRY(const bool rotated, co_await Refresh());
    if (rotated) reading = co_await open_->Read();
  }
  co_return std::move(reading).map_error(AsCause);
}

}  // namespace weir::controllers
