#include "scalers/runtime.h"

#include <optional>

#include "scalers/address_guard.h"

namespace weir::scalers {

using Addresses = Result<std::vector<std::string>>;

// One question to the resolver for all who ask at the same time, so that a slow name server
// costs one thread for each name and not one for each trigger.
class Runtime::HostLookup {
 public:
  HostLookup(Runtime& runtime, const std::string& host) : loop_(runtime.loop()) {
    scope_.Spawn(
        Then(runtime.Offload([host] { return ResolveAllowed(host); }), [this](Addresses addresses) {
          for (const auto& waiter : waiters_) waiter.Set(addresses);
          answer_ = std::move(addresses);
        }));
  }

  Task<Addresses> Wait() {
    if (answer_) co_return *answer_;
    co_return co_await waiters_.emplace_back(loop_);
  }

 private:
  Loop& loop_;
  std::optional<Addresses> answer_;
  std::vector<Promise<Addresses>> waiters_;
  TaskScope scope_;
};

Task<Addresses> Runtime::Resolve(std::string host) {
  if (IsIpAddress(host)) co_return ResolveAllowed(host);
  const auto lookup = Share<HostLookup>(host, *this, host);
  co_return co_await lookup->Wait();
}

std::string ShareKey(std::initializer_list<std::string_view> parts) {
  std::string key;
  for (const std::string_view part : parts) key += fmt::format("{}:{}", part.size(), part);
  return key;
}

}  // namespace weir::scalers
