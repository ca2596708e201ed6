#include "operator/kube/leader_election.h"

#include <algorithm>
#include <array>
#include <random>
#include <utility>

#include <unistd.h>

#include "base/async.h"
#include "operator/kube/cache.h"
#include "operator/kube/failure_log.h"
#include "operator/kube/lease.h"

namespace weir::kube {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kReleaseLimit = 3s;
constexpr Duration kOnce = 24h * 365;

// The Lease, or nothing if it is absent.
using Found = tl::expected<std::optional<Reply>, ApiError>;

Task<Found> Get(Client& client, const Key& lease, Duration timeout) {
  ApiResult reply = co_await client.Send(
      {.path = kLeases.ObjectPath(lease), .timeout = timeout, .privileged = true});
  if (reply) co_return std::move(*reply);
  if (reply.error().reason == "NotFound") co_return std::nullopt;
  co_return tl::unexpected(std::move(reply.error()));
}

bool IsRefusal(const ApiError& error) { return error.code == 403 || error.code == 404; }

JsonView View(const std::optional<Reply>& lease) {
  return lease ? JsonView(*lease->json) : JsonView();
}

}  // namespace

class LeaderElection::Impl {
 public:
  Impl(Client& client, LeaseOptions options, std::function<void()> on_elected,
       std::function<void()> on_lost)
      : client_(client),
        options_(std::move(options)),
        on_lost_(std::move(on_lost)),
        log_("take or renew the Lease", options_.lease.ToString(),
             options_.exclusive ? 1min : kOnce),
        announce_(client.loop()),
        expiry_(client.loop()) {
    if (options_.exclusive) {
      tasks_.Spawn(Compete(std::move(on_elected)));
    } else {
      if (on_elected) announce_.Start(0ms, std::move(on_elected));
      tasks_.Spawn(Beat());
    }
  }

  bool MayWrite() const { return !options_.exclusive || Clock::now() < leading_until_; }

  Task<bool> Release() {
    tasks_.CancelAll();
    announce_.Cancel();
    expiry_.Cancel();
    leading_until_ = {};
    if (!std::exchange(may_hold_, false)) co_return false;
    co_return (co_await WithDeadline(client_.loop(), kReleaseLimit, HandBack())).value_or(false);
  }

 private:
  enum class Claim { kHeld, kHeldByAnother, kRefused, kUnknown };

  Task<> Compete(std::function<void()> on_elected) {
    co_await StandBy();
    if (on_elected) announce_.Start(0ms, std::move(on_elected));
    Claim claim = Claim::kHeld;
    while (claim != Claim::kHeldByAnother) {
      // After a failure every second counts.
      co_await Sleep(client_.loop(), options_.retry_period / (claim == Claim::kHeld ? 1 : 4));
      if (!MayWrite()) break;
      claim = co_await TryClaim();
    }
    leading_until_ = {};
    expiry_.Start(0ms, [this] { Lose(); });
  }

  // Returns as the leader. The watch makes a handover immediate; polling works without it.
  Task<> StandBy() {
    Promise<> wake(client_.loop());
    const Cache<LeaseRecord> watch(
        client_,
        {.resource = kLeases,
         .ns = options_.lease.ns,
         .field_selector = "metadata.name=" + options_.lease.name},
        ParseLease,
        [&](const Key& /*key*/, const LeaseRecord* /*before*/, const LeaseRecord* now) {
          if (now == nullptr) return;
          observer_.Observe(*now, Clock::now());
          if (now->holder.empty()) wake.Set();
        },
        [&] { wake.Set(); });
    Timer timer(client_.loop());
    while (true) {
      const Claim claim = co_await TryClaim();
      if (claim == Claim::kHeld) co_return;
      // A broken watch may back off for longer than a handover should take.
      const bool blind = claim == Claim::kUnknown || (watch.error() && claim != Claim::kRefused);
      Duration pause = options_.retry_period / (blind ? 4 : 1);
      if (claim == Claim::kHeldByAnother) {
        pause = std::min(pause, observer_.UntilFree(options_.identity, Clock::now()));
      }
      timer.Start(pause, [wake] { wake.Set(); });
      co_await wake;
      wake = Promise<>(client_.loop());
    }
  }

  Task<> Beat() {
    while (true) {
      const bool refused = co_await TryClaim() == Claim::kRefused;
      co_await Sleep(client_.loop(), refused ? options_.duration : options_.retry_period);
    }
  }

  Task<Claim> TryClaim() {
    // A holder writes over its own last write, and reads only when that fails.
    if (written_) {
      const ApiResult renewed = co_await Take(std::exchange(written_, std::nullopt));
      if (renewed) co_return Claim::kHeld;
      if (renewed.error().code != 409 && renewed.error().code != 404) {
        co_return Failed(renewed.error());
      }
    }
    const Found found = co_await Get(client_, options_.lease, request_timeout());
    if (!found) co_return Failed(found.error());
    observer_.Observe(*found ? std::optional(ParseLease(View(*found))) : std::nullopt,
                      Clock::now());
    if (options_.exclusive && observer_.UntilFree(options_.identity, Clock::now()) > 0ms) {
      log_.Succeeded();
      co_return Claim::kHeldByAnother;
    }
    const ApiResult taken = co_await Take(*found);
    if (taken) co_return Claim::kHeld;
    co_return taken.error().code == 409 ? Claim::kUnknown : Failed(taken.error());
  }

  Task<ApiResult> Take(std::optional<Reply> lease) {
    // Others count from when they see the write, which is later than this.
    const Clock::time_point sent = Clock::now();
    const bool held_before = std::exchange(may_hold_, true);
    ApiResult reply = co_await Write(
        lease, Claimed(ParseLease(View(lease)), options_.identity, options_.duration, Now()));
    if (!reply) {
      if (reply.error().refused()) may_hold_ = held_before;
      co_return reply;
    }
    written_ = *reply;
    log_.Succeeded();
    observer_.Observe(ParseLease(*reply->json), Clock::now());
    if (options_.exclusive) {
      leading_until_ = sent + options_.renew_deadline;
      expiry_.Start(std::chrono::ceil<Duration>(leading_until_ - Clock::now()), [this] { Lose(); });
    }
    co_return reply;
  }

  // Giving up at the first error would cost the standby the Lease's whole duration.
  Task<bool> HandBack() {
    for (;; co_await Sleep(client_.loop(), 100ms)) {
      const Found found = co_await Get(client_, options_.lease, kReleaseLimit);
      if (!found) {
        if (IsRefusal(found.error())) co_return false;
        continue;
      }
      const LeaseRecord record = ParseLease(View(*found));
      if (record.holder != options_.identity) co_return false;
      const ApiResult reply = co_await Write(*found, Released(record, Now()));
      if (reply || IsRefusal(reply.error())) co_return reply.has_value();
    }
  }

  // The resourceVersion in `lease` makes the write conditional.
  Task<ApiResult> Write(const std::optional<Reply>& lease, const LeaseRecord& record) {
    const Key& key = options_.lease;
    return client_.Send({.method = lease ? Method::kPut : Method::kPost,
                         .path = lease ? kLeases.ObjectPath(key) : kLeases.CollectionPath(key.ns),
                         .body = WriteLease(View(lease), key.name, record),
                         .timeout = request_timeout(),
                         .privileged = true});
  }

  Claim Failed(const ApiError& error) {
    log_.Failed(error);
    return IsRefusal(error) ? Claim::kRefused : Claim::kUnknown;
  }

  void Lose() {
    tasks_.CancelAll();
    announce_.Cancel();
    leading_until_ = {};
    if (on_lost_) on_lost_();
  }

  // Short enough that one hung request does not cost the Lease.
  Duration request_timeout() const { return options_.renew_deadline / 2; }

  Client& client_;
  LeaseOptions options_;
  std::function<void()> on_lost_;
  FailureLog log_;
  LeaseObserver observer_;
  std::optional<Reply> written_;
  bool may_hold_ = false;  // a write with this identity may have landed
  Clock::time_point leading_until_;
  // The callbacks run from timers, outside `tasks_`, so that they may call Release.
  Timer announce_;
  Timer expiry_;
  TaskScope tasks_;
};

LeaderElection::LeaderElection(Client& client, LeaseOptions options,
                               std::function<void()> on_elected, std::function<void()> on_lost)
    : impl_(std::make_unique<Impl>(client, std::move(options), std::move(on_elected),
                                   std::move(on_lost))) {}
LeaderElection::~LeaderElection() = default;

bool LeaderElection::MayWrite() const { return impl_->MayWrite(); }
Task<bool> LeaderElection::Release() { return impl_->Release(); }

std::string UniqueIdentity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::random_device random;
  return fmt::format("{}_{:08x}{:08x}", host.data(), random(), random());
}

Task<Result<std::optional<std::string>>> LiveHolder(Client& client, Key lease) {
  const Duration period = LeaseOptions().retry_period;
  const Clock::time_point give_up = Clock::now() + period * 3 / 2;
  std::optional<LeaseRecord> first;
  while (true) {
    const bool last_look = Clock::now() >= give_up;
    const Found found = co_await Get(client, lease, 10s);
    if (!found) co_return Fail("reading Lease {}: {}", lease.ToString(), found.error().message);
    const LeaseRecord record = ParseLease(View(*found));
    if (record.holder.empty()) co_return std::nullopt;
    const bool fresh = record.renewed && std::chrono::abs(Now() - *record.renewed) <= 2 * period;
    if (fresh || (first && *first != record)) co_return record.holder;
    if (last_look) co_return std::nullopt;
    first = record;
    co_await Sleep(client.loop(), period / 8);
  }
}

}  // namespace weir::kube
