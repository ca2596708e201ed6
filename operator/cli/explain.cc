#include "operator/cli/explain.h"

#include <cstdio>

#include <nlohmann/json.hpp>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/async.h"
#include "base/file.h"
#include "operator/cli/explanation.h"
#include "operator/controllers/resources.h"
#include "operator/kube/leader_election.h"

namespace weir::cli {
namespace {

// An operator gives a new ScaledJob its status well within this.
constexpr Duration kTimeToNotice = 5s;

// kubectl's `wsj/render` means the same as `render`.
Result<std::string> ScaledJobName(std::string_view argument) {
  const size_t slash = argument.find('/');
  if (slash == std::string_view::npos && !argument.empty()) return std::string(argument);
  const std::string kind = Lowercase(argument.substr(0, std::min(slash, argument.find('.'))));
  if ((kind != "wsj" && kind != "scaledjob" && kind != "scaledjobs") || argument.ends_with('/')) {
    return Fail("\"{}\" does not name a ScaledJob; give NAME, and its namespace with -n", argument);
  }
  return std::string(argument.substr(slash + 1));
}

Task<OperatorState> FindOperator(kube::Client& client, const api::Status& status) {
  const std::vector<std::string> lease = Split(status.operator_lease, '/');
  if (lease.size() != 2) co_return OperatorState{false, "none has written this ScaledJob's status"};
  const auto holder = co_await kube::LiveHolder(client, {lease[0], lease[1]});
  if (!holder) co_return OperatorState{std::nullopt, holder.error().message};
  if (!*holder) co_return OperatorState{false, "nobody renews the Lease " + status.operator_lease};
  co_return OperatorState{true, **holder};
}

Task<Result<Explanation>> Gather(kube::Client& client, const kube::Key& key) {
  for (auto waited = 0ms;; waited += 250ms) {
    const kube::ApiResult reply =
        co_await client.Send({.path = controllers::kScaledJobs.ObjectPath(key)});
    if (!reply && reply.error().code == 404) {
      if (reply.error().message.find(key.name + "\" not found") == std::string::npos) {
        co_return Fail("this cluster has no ScaledJobs of weir.dev; is Weir installed?");
      }
      co_return Fail("namespace {0} has no ScaledJob \"{1}\"; `kubectl get wsj -A` lists them all",
                     key.ns, key.name);
    }
    if (!reply)
      co_return Fail("cannot read ScaledJob {}: {}", key.ToString(), reply.error().message);
    const JsonView metadata = (*reply)["metadata"];
    Explanation explanation{.ns = key.ns,
                            .name = key.name,
                            .generation = metadata["generation"].Integer().value_or(0),
                            .status = api::ParseStatus((*reply)["status"])};
    const Duration age = Now() - metadata["creationTimestamp"].Timestamp().value_or(Time());
    if (!explanation.status.conditions.empty() || std::max(age, waited) > kTimeToNotice) {
      explanation.operator_state = co_await FindOperator(client, explanation.status);
      co_return explanation;
    }
    co_await Sleep(client.loop(), 250ms);
  }
}

Style TerminalStyle() {
  if (isatty(STDOUT_FILENO) == 0) return {};
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return {.colour = Environment("NO_COLOR").empty() && Environment("TERM") != "dumb",
          .width = std::clamp<size_t>(size.ws_col == 0 ? 100 : size.ws_col, 60, 120)};
}

// Asking each second, instead of watching, also notices when the operator goes away.
Task<Result<>> Watch(kube::Client& client, kube::Key key, const ExplainOptions& options) {
  std::optional<Explanation> shown;
  while (true) {
    const Result<Explanation> current = co_await Gather(client, key);
    if (!current && !shown) co_return tl::make_unexpected(current.error());
    const Style style = TerminalStyle();
    if (!current) {
      fmt::print(stderr, "weir: {}\n", current.error().message);
      co_await Sleep(client.loop(), 4s);
    } else if (options.output == "json") {
      // One line for each change, for jq and the like.
      if (shown != *current) fmt::print("{}\n", DumpJson(ToJson(*current), options.watch ? -1 : 2));
    } else if (options.watch && style.colour) {
      fmt::print("\x1b[H\x1b[2J{}", Render(*current, style, Now()));
    } else if (shown != *current) {
      fmt::print("{}{}", shown ? "\n---\n" : "", Render(*current, style, Now()));
    }
    std::fflush(stdout);
    if (!options.watch) co_return Result<>();
    if (current) shown = *current;
    co_await Sleep(client.loop(), 1s);
  }
}

}  // namespace

Result<> Explain(const ExplainOptions& options) {
  WEIR_TRY(const std::string name, ScaledJobName(options.name));
  Loop loop;
  WEIR_TRY(const auto client, kube::Client::Connect(loop, options.cluster));
  const std::string& ns = options.ns.empty() ? client->default_namespace() : options.ns;
  return RunToEnd(loop, Watch(*client, {ns, name}, options));
}

}  // namespace weir::cli
