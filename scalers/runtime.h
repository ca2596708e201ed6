#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeindex>
#include <utility>
#include <vector>

#include "base/async.h"
#include "base/loop.h"
#include "scalers/hub.h"
#include "scalers/workers.h"

namespace weir::scalers {

// What scalers have to work with. Use it only on its Loop; it outlives every scaler.
class Runtime {
 public:
  Runtime(Loop& loop, HubOptions options) : loop_(loop), options_(std::move(options)) {}

  Loop& loop() { return loop_; }
  const HubOptions& options() const { return options_; }

  // The one T for this key, made from `arguments` if nobody holds it now. The key must cover all
  // that sets one T apart from another, credentials included: see ShareKey.
  template <class T, class... Arguments>
  std::shared_ptr<T> Share(std::string key, Arguments&&... arguments) {
    const auto entry = shared_.try_emplace({typeid(T), std::move(key)}).first;
    if (auto held = entry->second.lock()) return std::static_pointer_cast<T>(held);
    std::shared_ptr<T> made(new T(std::forward<Arguments>(arguments)...), [this, entry](T* object) {
      shared_.erase(entry);
      delete object;
    });
    entry->second = made;
    return made;
  }

  // Runs a blocking call on a thread of its own. A cancelled call runs on, perhaps past the Hub's
  // end, so `work` must own all that it uses, hold nothing from Share, and have its own time limit.
  template <class Work>
  Task<std::invoke_result_t<Work&>> Offload(Work work) {
    const Promise<std::invoke_result_t<Work&>> done(loop_);
    workers_.Run([done, work = std::move(work)]() mutable { done.Set(work()); });
    co_return co_await done;
  }

  // The same without waiting, for clean-up that blocks.
  void Detach(std::function<void()> work) { workers_.Run(std::move(work)); }

  // The host's IP addresses that the address guard allows: at least one, to be tried in order.
  Task<Result<std::vector<std::string>>> Resolve(std::string host);

 private:
  class HostLookup;

  Loop& loop_;
  HubOptions options_;
  Workers workers_;
  std::map<std::pair<std::type_index, std::string>, std::weak_ptr<void>> shared_;
};

// Joins the parts so that different parts never give the same key.
std::string ShareKey(std::initializer_list<std::string_view> parts);

}  // namespace weir::scalers
