#include "operator/controllers/scaled_job/job_deleter.h"

#include <ranges>

#include <nlohmann/json.hpp>

#include "base/async.h"
#include "base/backoff.h"
#include "base/log.h"

namespace weir::controllers {
namespace {

std::string DeleteOptions(const executions::Deletion& deletion) {
  // Without a policy the API server leaves a Job's pods behind.
  Json options = {{"propagationPolicy", deletion.foreground ? "Foreground" : "Background"},
                  {"preconditions", {{"uid", deletion.uid}}}};
  if (!deletion.resource_version.empty()) {
    options["preconditions"]["resourceVersion"] = deletion.resource_version;
  }
  return DumpJson(options);
}

}  // namespace

void JobDeleter::Delete(std::vector<executions::Deletion> deletions) {
  const std::set<std::string> sent = std::exchange(sent_, {});
  queue_.clear();
  for (executions::Deletion& deletion : std::views::reverse(deletions)) {
    if (sent.contains(deletion.uid)) {
      sent_.insert(deletion.uid);
    } else {
      queue_.push_back(std::move(deletion));
    }
  }
  if (task_.empty() && !queue_.empty()) task_.Spawn(Run());
}

Task<> JobDeleter::Run() {
  kube::Client& client = handle_.context.client;
  int failures = 0;
  while (!queue_.empty()) {
    const executions::Deletion deletion = std::move(queue_.back());
    queue_.pop_back();
    sent_.insert(deletion.uid);
    const std::string owner = handle_.key.ToString();
    if (handle_.context.options.dry_run) {
      log::Info("would delete a Job", {{"scaledJob", owner}, {"job", deletion.name}});
      continue;
    }
    // Before the request, because the watch may be quicker than the reply.
    ledger_.MarkReplaced(deletion.sequence, deletion.replaced);
    const kube::ApiResult reply =
        co_await client.Send({.method = kube::Method::kDelete,
                              .path = kube::kJobs.ObjectPath({handle_.key.ns, deletion.name}),
                              .body = DeleteOptions(deletion)});
    if (reply || reply.error().code == 404) {
      log::Debug("deleted a Job", {{"scaledJob", owner}, {"job", deletion.name}});
      continue;
    }
    if (reply.error().refused()) ledger_.MarkReplaced(deletion.sequence, std::nullopt);
    if (reply.error().reason != "Conflict") {
      log::Warning(
          "cannot delete a Job",
          {{"scaledJob", owner}, {"job", deletion.name}, {"error", reply.error().message}});
    }
    co_await Sleep(client.loop(), Backoff(++failures, 50ms, 30s));
    sent_.erase(deletion.uid);
    handle_.Wake();
  }
}

}  // namespace weir::controllers
