#include <algorithm>

#include "scalers/cron/window.h"
#include "scalers/scaler.h"

namespace weir::scalers {
namespace {

// Timers do not notice when the system's clock is set or the machine sleeps.
constexpr Duration kLongestWait = 1min;

struct Options {
  cron::Window window;
  double replicas = 0;
};

Result<Options> Parse(const Settings& settings) {
  WEIR_TRY(auto window, cron::Window::Parse(settings.Text("timezone"), settings.Text("start"),
                                            settings.Text("end")));
  return Options{window, settings.Number("desiredReplicas")};
}

class CronScaler : public Scaler {
 public:
  CronScaler(Runtime& runtime, const Options& options)
      : options_(options), timer_(runtime.loop()) {}

  Task<Result<Reading>> Read() override {
    const Time now = Now();
    const bool open = options_.window.IsOpen(now);
    WatchForChange(open, now);
    co_return Thresholds().Measure(open ? options_.replicas : 0, Counts::kLevel);
  }

 private:
  void WatchForChange(bool was_open, Time since) {
    timer_.Start(std::min(options_.window.NextEdge(since) - since, kLongestWait), [this, was_open] {
      const Time now = Now();
      const bool open = options_.window.IsOpen(now);
      if (open != was_open) LookNow();
      WatchForChange(open, now);
    });
  }

  Options options_;
  Timer timer_;
};

}  // namespace

TriggerType Cron() {
  return {
      .name = "cron",
      .summary = "A recurring window of time",
      .counts = "Jobs to keep running",
      .tested_against = "a stepped clock",
      .notes =
          "This is a level, not a schedule of single runs: while the window is open, each Job that "
          "finishes is replaced, and none is stopped when it closes. For one run at a set time, "
          "use a CronJob. Edges are noticed at once, whatever the `pollingInterval`.\n\n"
          "An expression has five fields (minute, hour, day, month, weekday) with lists, ranges, "
          "steps and names; Sunday is 0. When both day fields are restricted, either may match. "
          "The window is open while the next `end` comes no later than the next `start`, so let "
          "them alternate: after `0 8 * * mon-fri`, end with `0 18 * * mon-fri`.\n\n"
          "The window follows what a clock in `timezone` shows. An edge in an hour that daylight "
          "saving skips takes effect as the clock jumps, and a repeated hour is gone through "
          "twice.",
      .keys = {{.name = "timezone",
                .required = true,
                .help = "An IANA name such as `Europe/Berlin`."},
               {.name = "start", .required = true, .help = "When the window opens."},
               {.name = "end", .required = true, .help = "When it closes."},
               {.name = "desiredReplicas",
                .kind = Kind::kInteger,
                .required = true,
                .positive = true,
                .help = "Jobs to keep running while it is open."}},
      .check = [](const Settings& settings) { return Parse(settings).map([](const Options&) {}); },
      .prepare = Prepare<CronScaler, Parse>};
}

}  // namespace weir::scalers
