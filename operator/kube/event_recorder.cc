#include "operator/kube/event_recorder.h"

#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <tuple>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/async.h"
#include "operator/kube/failure_log.h"

namespace weir::kube {
namespace {

constexpr size_t kMaxQueued = 1000;
constexpr size_t kMaxRemembered = 2000;
constexpr int kMaxAttempts = 3;
constexpr Duration kBetweenWrites = 20ms;
constexpr Duration kAfterFailure = 1s;
// From the third on, repeats are counted here and written this often.
constexpr Duration kSweepPeriod = 1min;
// An event that has not recurred for this long starts a new series.
constexpr Duration kSeriesLifetime = 6min;

constexpr size_t kMaxNoteBytes = 1024;
constexpr size_t kMaxWordBytes = 128;

// Bytes that are not UTF-8 grow when they are replaced, so that comes before the cut.
std::string Fit(const std::string& text, size_t bytes) {
  return Truncate(Json::parse(DumpJson(Json(text))).get<std::string>(), bytes);
}

// One Event object.
struct Series {
  Event event;
  std::string name;
  Time first;
  Time last;
  int count = 1;
  int written = 0;  // the count that the server has; 0 while it has no such object
  bool queued = false;

  Key key() const { return {event.object.ns.empty() ? "default" : event.object.ns, name}; }
};

struct SameEvent {
  static auto Fields(const Event* e) {
    return std::tie(e->object, e->uid, e->kind.kind, e->warning, e->reason, e->action, e->note);
  }
  bool operator()(const Event* a, const Event* b) const { return Fields(a) < Fields(b); }
};

}  // namespace

class EventRecorder::Impl {
 public:
  Impl(Client& client, std::string controller, std::string instance)
      : client_(client),
        controller_(std::move(controller)),
        instance_(std::move(instance)),
        log_("record an event", controller_),
        sweep_(client.loop()) {}

  void Record(Event event) {
    event.note = Fit(event.note, kMaxNoteBytes);
    if (const auto known = series_.find(&event); known != series_.end()) {
      known->second->last = Now();
      if (++known->second->count == 2) Enqueue(known->second);
      return;
    }
    if (queue_.size() >= kMaxQueued) return log_.Failed({.message = "too many are waiting"});
    if (series_.size() >= kMaxRemembered) ForgetOlderHalf();
    const auto series = std::make_shared<Series>(
        Series{.name = NameFor(event.object.name), .first = Now(), .last = Now()});
    series->event = std::move(event);
    series_.emplace(&series->event, series);
    Enqueue(series);
    if (!sweep_.armed()) sweep_.Start(kSweepPeriod, [this] { Sweep(); });
  }

 private:
  std::string NameFor(std::string_view object) {
    object = object.substr(0, 200);
    return fmt::format("{}.{:016x}", object.substr(0, object.find_last_not_of(".-") + 1),
                       random_());
  }

  void Enqueue(const std::shared_ptr<Series>& series) {
    if (series->queued || queue_.size() >= kMaxQueued) return;
    series->queued = true;
    queue_.push_back(series);
    if (writer_.empty()) writer_.Spawn(Drain());
  }

  void Sweep() {
    const Time now = Now();
    std::erase_if(series_,
                  [&](const auto& entry) { return now - entry.second->last > kSeriesLifetime; });
    for (const auto& [event, series] : series_) {
      if (series->count > std::max(series->written, 1)) Enqueue(series);
    }
    if (!series_.empty()) sweep_.Start(kSweepPeriod, [this] { Sweep(); });
  }

  void ForgetOlderHalf() {
    std::vector<Time> times;
    times.reserve(series_.size());
    for (const auto& [event, series] : series_) times.push_back(series->last);
    const auto median = times.begin() + std::ssize(times) / 2;
    std::ranges::nth_element(times, median);
    std::erase_if(series_, [&](const auto& entry) { return entry.second->last <= *median; });
  }

  Task<> Drain() {
    while (!queue_.empty()) {
      const std::shared_ptr<Series> series = std::move(queue_.front());
      queue_.pop_front();
      series->queued = false;
      for (int attempt = 1; !co_await Write(*series) && attempt < kMaxAttempts; ++attempt) {
        co_await Sleep(client_.loop(), kAfterFailure);
      }
      co_await Sleep(client_.loop(), kBetweenWrites);
    }
  }

  // False if it is worth another attempt.
  Task<bool> Write(Series& series) {
    const int count = series.count;
    const bool creating = series.written == 0;
    const ApiResult reply = co_await client_.Send(creating ? Creation(series) : Update(series));
    if (reply) {
      series.written = count;
      log_.Succeeded();
      co_return true;
    }
    const ApiError& error = reply.error();
    if (creating && error.reason == "AlreadyExists") {  // an earlier attempt did arrive
      series.written = 1;
      co_return count == 1;
    }
    if (!creating && error.code == 404) {  // it has expired
      series.written = 0;
      co_return false;
    }
    // An object that is being deleted with its namespace has no one left to tell.
    const bool terminating = error.message.find("being terminated") != std::string::npos;
    if (error.code != 404 && !terminating) log_.Failed(error);
    co_return (error.refused() && error.code != 429) || error.reason == "Fenced";
  }

  static Json Repeats(const Series& series) {
    return {{"count", series.count}, {"lastObservedTime", FormatMicroTime(series.last)}};
  }

  Request Creation(const Series& series) const {
    const Event& event = series.event;
    Json body = {{"apiVersion", kEvents.api_version},
                 {"kind", kEvents.kind},
                 {"metadata", {{"name", series.name}}},
                 {"eventTime", FormatMicroTime(series.first)},
                 {"type", event.warning ? "Warning" : "Normal"},
                 {"reason", Fit(event.reason, kMaxWordBytes)},
                 {"action", Fit(event.action, kMaxWordBytes)},
                 {"note", event.note},
                 {"reportingController", controller_},
                 {"reportingInstance", Fit(instance_, kMaxWordBytes)},
                 {"regarding",
                  {{"apiVersion", event.kind.api_version},
                   {"kind", event.kind.kind},
                   {"namespace", event.object.ns},
                   {"name", event.object.name},
                   {"uid", event.uid}}}};
    if (series.count > 1) body["series"] = Repeats(series);
    return {Method::kPost, kEvents.CollectionPath(series.key().ns), DumpJson(body)};
  }

  static Request Update(const Series& series) {
    return {Method::kMergePatch, kEvents.ObjectPath(series.key()),
            DumpJson({{"series", Repeats(series)}})};
  }

  Client& client_;
  std::string controller_;
  std::string instance_;
  FailureLog log_;
  std::mt19937_64 random_{std::random_device()()};
  std::map<const Event*, std::shared_ptr<Series>, SameEvent> series_;  // each key is in its value
  std::deque<std::shared_ptr<Series>> queue_;
  Timer sweep_;
  TaskScope writer_;
};

EventRecorder::EventRecorder(Client& client, std::string controller, std::string instance)
    : impl_(std::make_unique<Impl>(client, std::move(controller), std::move(instance))) {}
EventRecorder::~EventRecorder() = default;

void EventRecorder::Record(Event event) { impl_->Record(std::move(event)); }

}  // namespace weir::kube
