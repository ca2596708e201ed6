#include "operator/kube/shutdown.h"

#include <csignal>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

namespace weir::kube {

struct ShutdownSignal::State {
  explicit State(Loop& loop) : signals(loop.asio(), SIGTERM, SIGINT) {}

  boost::asio::signal_set signals;
};

ShutdownSignal::ShutdownSignal(Loop& loop, std::function<void()> on_signal)
    : state_(std::make_shared<State>(loop)) {
  state_->signals.async_wait([weak = std::weak_ptr(state_), on_signal = std::move(on_signal)](
                                 const boost::system::error_code& aborted, int /*signal*/) {
    const auto state = weak.lock();
    if (aborted || !state) return;
    state->signals.clear();  // restores the default action
    on_signal();
  });
}

ShutdownSignal::~ShutdownSignal() = default;

}  // namespace weir::kube
