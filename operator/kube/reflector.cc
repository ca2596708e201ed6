#include "operator/kube/reflector.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <random>
#include <utility>

#include "base/async.h"
#include "base/backoff.h"
#include "base/log.h"
#include "operator/kube/failure_log.h"
#include "operator/kube/reply.h"
#include "operator/kube/splitter.h"

namespace weir::kube {
namespace {

using Clock = std::chrono::steady_clock;
using Item = Reflector::Item;
using Project = decltype(Reflector::Store::project);
using Outcome = tl::expected<void, ApiError>;

constexpr int kPageSize = 500;
constexpr Duration kPageTimeout = 60s;
constexpr Duration kFirstBackoff = 200ms;
constexpr Duration kLongestBackoff = 5s;
// A watch that lasted this long shows that the server works.
constexpr Duration kSteadyWatch = 2s;
// Beyond this many events waiting for the Loop, the socket is left unread.
constexpr size_t kMaxBacklog = 1024;

Item Identify(JsonView object) {
  const JsonView metadata = object["metadata"];
  return {.key = {metadata["namespace"].String(), metadata["name"].String()},
          .uid_hash = std::hash<std::string>()(metadata["uid"].String())};
}

void LogSkipped(std::string error) {
  log::Warning("skipping an object that cannot be read", {{"error", std::move(error)}});
}

Item ToItem(JsonView object, const Project& project) {
  Item item = Identify(object);
  try {
    item.value = project(object);
  } catch (const std::exception& error) {
    LogSkipped(Error{error.what()}.In(item.key.ToString()).message);
  }
  return item;
}

// One page of a list, filled on the transport's threads.
struct Page {
  void Feed(std::string_view data) {
    splitter.Feed(data, [this](std::string_view text) {
      const Result<Reply> object = ParseWatched(text);
      if (!object) return LogSkipped(object.error().message);
      if (Item item = ToItem(*object->json, project); item.value) items.push_back(std::move(item));
    });
  }

  Project project;
  ItemSplitter splitter;
  std::vector<Item> items;
};

struct WatchEvent {
  std::string version;
  std::optional<Item> item;  // none for a bookmark
  std::optional<ApiError> error;
};

// One watch. The transport's threads parse, and the Loop receives.
struct WatchFeed {
  std::vector<WatchEvent> Parse(std::string_view data) {
    std::vector<WatchEvent> events;
    splitter.Feed(data, [&](std::string_view line) {
      const Result<Reply> parsed = ParseWatched(line);
      if (!parsed) return LogSkipped(parsed.error().message);
      const std::string type = (*parsed)["type"].String();
      const JsonView object = (*parsed)["object"];
      WatchEvent& event = events.emplace_back();
      event.version = object["metadata"]["resourceVersion"].String();
      if (type == "ADDED" || type == "MODIFIED") event.item = ToItem(object, project);
      if (type == "DELETED") event.item = Identify(object);
      if (type == "ERROR") {
        event.error =
            ErrorFromStatus(static_cast<int>(object["code"].Integer().value_or(500)), object);
      }
    });
    return events;
  }

  Project project;
  LineSplitter splitter;
  std::atomic<size_t> backlog = 0;
};

std::string Describe(const Scope& scope) {
  return fmt::format("{}{}{}", scope.resource.plural, scope.ns.empty() ? "" : " in ", scope.ns);
}

std::string QueryFor(const Scope& scope) {
  std::string path = scope.resource.CollectionPath(scope.ns) + "?";
  if (!scope.label_selector.empty()) {
    path += fmt::format("labelSelector={}&", PercentEncode(scope.label_selector));
  }
  if (!scope.field_selector.empty()) {
    path += fmt::format("fieldSelector={}&", PercentEncode(scope.field_selector));
  }
  return path;
}

}  // namespace

class Reflector::Impl {
 public:
  Impl(Client& client, const Scope& scope, Store store)
      : client_(client),
        query_(QueryFor(scope)),
        store_(std::move(store)),
        log_("list or watch", Describe(scope)) {
    tasks_.Spawn(Run());
  }

  bool synced = false;
  std::optional<ApiError> error;

 private:
  // What the Loop knows of the watch in progress. Late posts find it gone.
  struct Watching {
    std::optional<ApiError> error;
  };

  Task<> Run() {
    co_await Sleep(client_.loop(), 0ms);  // no callback runs inside the constructor
    int failures = 0;
    bool listing = false;
    while (true) {
      const bool just_listed = std::exchange(listing, version_.empty());
      const Clock::time_point start = Clock::now();
      Outcome outcome = co_await (listing ? List() : Watch());
      const bool steady = !listing && Clock::now() - start >= kSteadyWatch;
      if (steady) failures = 0;
      if (outcome && (listing || steady)) continue;

      const ApiError failure =
          outcome ? ApiError{.message = "the watch ended at once"} : std::move(outcome.error());
      // After a broken connection or a 429 the version is still good.
      if (failure.code != 0 && failure.code != 429) version_.clear();
      // A version that has grown too old is routine, and follows every restart of the server.
      if (failure.code == 410 && !listing && (steady || !just_listed)) continue;
      watch_failing_ = !listing;
      log_.Failed(failure);
      SetState(synced, failure);
      const Duration delay = Jittered(Backoff(++failures, kFirstBackoff, kLongestBackoff));
      co_await Sleep(client_.loop(), std::max(delay, failure.retry_after.value_or(0ms)));
    }
  }

  // With no resourceVersion the list is current. An older one would hide objects that exist.
  Task<Outcome> List() {
    std::vector<Item> items;
    std::string next;
    std::string version;
    do {
      const auto page = std::make_shared<Page>(Page{store_.project});
      WEIR_CO_CHECK(co_await client_.Stream({
          .path = fmt::format("{}limit={}{}", query_, kPageSize,
                              next.empty() ? "" : "&continue=" + PercentEncode(next)),
          .timeout = kPageTimeout,
          .on_data = [page](std::string_view data, const auto& /*hold*/) { page->Feed(data); },
      }));
      const Result<Reply> envelope = ParseReply(page->splitter.envelope());
      const JsonView metadata = envelope ? (*envelope)["metadata"] : JsonView();
      version = metadata["resourceVersion"].String();
      if (version.empty()) co_return tl::unexpected(ApiError{.message = "the reply is not a list"});
      next = metadata["continue"].String();
      std::ranges::move(page->items, std::back_inserter(items));
    } while (!next.empty());

    std::ranges::sort(items, {}, &Item::key);
    version_ = std::move(version);
    store_.replace(std::move(items));
    SetState(true, watch_failing_ ? error : std::nullopt);
    co_return {};
  }

  Task<Outcome> Watch() {
    const auto watching = std::make_shared<Watching>();
    const auto feed = std::make_shared<WatchFeed>();
    feed->project = store_.project;
    const Mailbox& mailbox = client_.loop().mailbox();
    const auto period =
        std::chrono::ceil<std::chrono::seconds>(Jittered(client_.options().watch_period));

    auto on_open = [this, mailbox, alive = std::weak_ptr(watching)] {
      mailbox.Post([this, alive] {
        if (alive.expired()) return;
        log_.Succeeded();
        SetState(synced, std::nullopt);
      });
    };
    auto on_data = [this, mailbox, feed, alive = std::weak_ptr(watching)](
                       std::string_view data, std::shared_ptr<void> hold) {
      std::vector<WatchEvent> events = feed->Parse(data);
      if (events.empty()) return;
      feed->backlog += events.size();
      if (feed->backlog <= kMaxBacklog) hold.reset();
      mailbox.Post([this, feed, alive, hold, events = std::move(events)]() mutable {
        feed->backlog -= events.size();
        if (const auto current = alive.lock()) Receive(*current, std::move(events));
      });
    };
    // The server ends the watch after `period`. If that end never arrives, the connection is dead.
    const Outcome outcome = co_await client_.Stream({
        .path = fmt::format(
            "{}watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}", query_,
            period.count(), PercentEncode(version_)),
        .timeout = period + std::min<Duration>(period, 5s),
        .on_open = std::move(on_open),
        .on_data = std::move(on_data),
    });
    co_return watching->error ? tl::unexpected(*watching->error) : outcome;
  }

  void Receive(Watching& watching, std::vector<WatchEvent> events) {
    for (WatchEvent& event : events) {
      if (event.error) watching.error = std::move(event.error);
      if (watching.error) return;
      if (!event.version.empty()) version_ = std::move(event.version);
      if (event.item) store_.apply(std::move(*event.item));
    }
  }

  void SetState(bool now_synced, std::optional<ApiError> now_error) {
    if (synced == now_synced && error == now_error) return;
    synced = now_synced;
    error = std::move(now_error);
    if (store_.on_state) store_.on_state();
  }

  // Up to half as long again, so that caches and replicas do not act in step.
  Duration Jittered(Duration base) {
    return base + Duration(std::uniform_int_distribution<int64_t>(0, base.count() / 2)(random_));
  }

  Client& client_;
  std::string query_;
  Store store_;
  FailureLog log_;
  std::minstd_rand random_{std::random_device()()};
  std::string version_;         // where the next watch starts; empty when a list is due
  bool watch_failing_ = false;  // then a list that works does not clear the error
  TaskScope tasks_;
};

Reflector::Reflector(Client& client, const Scope& scope, Store store)
    : impl_(std::make_unique<Impl>(client, scope, std::move(store))) {}
Reflector::~Reflector() = default;

bool Reflector::synced() const { return impl_->synced; }
const std::optional<ApiError>& Reflector::error() const { return impl_->error; }

}  // namespace weir::kube
