#pragma once

// Connections that serve one read at a time, shared by the triggers with the same server and login.

#include <chrono>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "scalers/runtime.h"

namespace weir::scalers {

// A few, so that one slow query holds up no other trigger, and many triggers flood no server.
inline constexpr size_t kPoolSize = 4;

template <class Connection>
class Pool {
 public:
  // A turn at the server. Unless it is kept, its connection is taken to be broken.
  class Lease {
   public:
    explicit Lease(Pool& pool) : pool_(pool), place_(pool.line_.insert(pool.line_.end(), this)) {}
    Lease(const Lease&) = delete;
    ~Lease() {
      if (admitted_ && !kept_) pool_.idle_.clear();  // what broke one has likely broken all
      if (admitted_) --pool_.busy_;
      if (!admitted_) pool_.line_.erase(place_);
      pool_.Admit();
    }

    // Gives an idle connection, or null if the caller has to make one.
    Task<std::unique_ptr<Connection>> Take() {
      pool_.Admit();
      co_await turn_;
      if (pool_.idle_.empty()) co_return nullptr;
      std::unique_ptr<Connection> connection = std::move(pool_.idle_.back());
      pool_.idle_.pop_back();
      co_return connection;
    }

    void Keep(std::unique_ptr<Connection> connection) {
      pool_.idle_.push_back(std::move(connection));
      kept_ = true;
    }

   private:
    friend Pool;
    Pool& pool_;
    std::list<Lease*>::iterator place_;
    Promise<> turn_{pool_.loop_};
    bool admitted_ = false;
    bool kept_ = false;
  };

  explicit Pool(Loop& loop) : loop_(loop) {}

 private:
  void Admit() {
    for (; busy_ < kPoolSize && !line_.empty(); line_.pop_front()) {
      ++busy_;
      line_.front()->admitted_ = true;
      line_.front()->turn_.Set();
    }
  }

  Loop& loop_;
  std::list<Lease*> line_;
  size_t busy_ = 0;
  std::vector<std::unique_ptr<Connection>> idle_;
};

// When a blocking call must have ended.
class Deadline {
 public:
  // A little ahead of the trigger's own, so that the client's better message gets through.
  explicit Deadline(Duration timeout) : end_(std::chrono::steady_clock::now() + timeout * 9 / 10) {}

  // Never zero, which most libraries take for "no limit".
  int milliseconds() const { return static_cast<int>(std::max(left(), 1ms).count()); }
  bool passed() const { return left() <= 0ms; }

 private:
  Duration left() const {
    return std::chrono::duration_cast<Duration>(end_ - std::chrono::steady_clock::now());
  }

  std::chrono::steady_clock::time_point end_;
};

// A Pool of clients whose calls block. A Client is made from its `Options` without I/O, and says
// by `usable()` whether it is worth keeping after a call.
template <class Client>
class BlockingPool {
 public:
  BlockingPool(Runtime& runtime, Client::Options options)
      : runtime_(runtime), options_(std::move(options)), pool_(runtime.loop()) {}

  // Runs `work(client)` as Runtime::Offload does, and under its rules.
  template <class Work>
  Task<std::invoke_result_t<Work&, Client&>> Run(Work work) {
    typename Pool<Owner>::Lease lease(pool_);
    std::unique_ptr<Owner> owner = co_await lease.Take();
    if (!owner) owner = std::make_unique<Owner>(runtime_, std::make_shared<Client>(options_));
    auto result = co_await runtime_.Offload(
        [client = owner->client, work = std::move(work)] { return work(*client); });
    if (owner->client->usable()) lease.Keep(std::move(owner));
    co_return result;
  }

 private:
  // Closing a client may block too.
  struct Owner {
    Owner(Runtime& workers, std::shared_ptr<Client> owned)
        : runtime(workers), client(std::move(owned)) {}
    Owner(const Owner&) = delete;
    ~Owner() {
      runtime.Detach([last = std::move(client)] {});
    }

    Runtime& runtime;
    std::shared_ptr<Client> client;
  };

  Runtime& runtime_;
  Client::Options options_;
  Pool<Owner> pool_;
};

}  // namespace weir::scalers
