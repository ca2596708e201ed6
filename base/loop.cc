#include "base/loop.h"

#include <mutex>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace weir {

struct Mailbox::Slot {
  std::mutex mutex;
  boost::asio::io_context* asio = nullptr;  // null once the Loop is gone
};

void Mailbox::Post(std::function<void()> work) const {
  const std::scoped_lock lock(slot_->mutex);
  if (slot_->asio != nullptr) boost::asio::post(*slot_->asio, std::move(work));
}

Loop::Loop() : asio_(std::make_unique<boost::asio::io_context>()) {
  asio_->get_executor().on_work_started();  // so that only Stop ends Run
  mailbox_.slot_ = std::make_shared<Mailbox::Slot>();
  mailbox_.slot_->asio = asio_.get();
}

Loop::~Loop() {
  const std::scoped_lock lock(mailbox_.slot_->mutex);
  mailbox_.slot_->asio = nullptr;
}

void Loop::Run() {
  asio_->run();
  asio_->restart();
}

void Loop::Stop() { asio_->stop(); }

struct Timer::State {
  boost::asio::steady_timer timer;
  std::function<void()> callback;
  // Asio cannot recall a wait that has already expired, so each one checks that it is current.
  uint64_t round = 0;
};

Timer::Timer(Loop& loop)
    : state_(std::make_shared<State>(State{boost::asio::steady_timer(loop.asio())})) {}

void Timer::Start(Duration delay, std::function<void()> callback) {
  state_->callback = std::move(callback);
  auto ring = [state = state_, round = ++state_->round](const auto&... /*aborted*/) {
    if (state->round == round) std::exchange(state->callback, nullptr)();
  };
  if (delay <= 0ms) {  // the next turn needs no system call
    state_->timer.cancel();
    boost::asio::post(state_->timer.get_executor(), std::move(ring));
  } else {
    state_->timer.expires_after(delay);
    state_->timer.async_wait(std::move(ring));
  }
}

void Timer::Cancel() {
  if (!armed()) return;
  ++state_->round;
  state_->callback = nullptr;
  state_->timer.cancel();
}

bool Timer::armed() const { return state_ && state_->callback; }

}  // namespace weir
