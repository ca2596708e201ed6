#include "operator/cli/release.h"

#include <set>

#include "base/async.h"
#include "operator/controllers/calls.h"
#include "operator/controllers/pools/scale_driver.h"
#include "operator/controllers/resources.h"
#include "operator/controllers/steering/reservations.h"
#include "operator/kube/leader_election.h"
#include "operator/model/job.h"
#include "operator/steering/patches.h"

namespace weir::cli {
namespace {

using controllers::MergePatch;

constexpr kube::Resource kDeployments{"apps/v1", "deployments", "Deployment"};
constexpr Duration kTimeToStop = 90s;
constexpr int kMostRounds = 10;

kube::Key KeyOf(JsonView object) {
  return {object["metadata"]["namespace"].String(), object["metadata"]["name"].String()};
}

class Releaser {
 public:
  Releaser(kube::Client& client, const ReleaseOptions& options)
      : client_(client), options_(options) {}

  // A round that finds nothing to do ends it, so whatever changed under a patch is seen again.
  Task<Result<>> Run() {
    if (!options_.stop.empty()) WEIR_CO_CHECK(co_await StopOperator());
    if (!options_.ns.empty()) {
      for (const kube::Resource& kind : {controllers::kReservations, controllers::kWorkerPools}) {
        WEIR_CO_CHECK(co_await Each(kind, "", &Releaser::NoteOwner));
      }
    }
    for (int round = 0; round < kMostRounds; ++round) {
      busy_ = false;
      WEIR_CO_CHECK(co_await Each(kube::kNodes, "", &Releaser::FreeNode));
      WEIR_CO_CHECK(co_await Each(kube::kJobs, options_.ns, &Releaser::ResumeJob));
      WEIR_CO_CHECK(co_await Each(kube::kPods, options_.ns, &Releaser::Ungate));
      if (!busy_) co_return Result<>();
      co_await Sleep(client_.loop(), 1s);
    }
    co_return Fail("marks or gates keep coming back; is an operator still running?");
  }

 private:
  // It would put the marks back. A standby may lead for a moment before it too is stopped.
  Task<Result<>> StopOperator() {
    const std::vector<std::string> parts = Split(options_.stop, '/');
    if (parts.size() != 2) co_return Fail("--stop takes NAMESPACE/NAME");
    const kube::Key key{parts[0], parts[1]};
    const kube::ApiResult scaled = co_await client_.Send(
        MergePatch(kDeployments.ObjectPath(key) + "/scale", R"({"spec":{"replicas":0}})"));
    if (!scaled && scaled.error().code != 404)
      co_return Fail("stopping the operator: {}", scaled.error().message);
    const Time limit = Now() + kTimeToStop;
    for (int quiet = 0; quiet < 2; co_await Sleep(client_.loop(), 1s)) {
      WEIR_CO_TRY(const auto holder, co_await kube::LiveHolder(client_, key));
      quiet = holder ? 0 : quiet + 1;
      if (holder && Now() > limit) co_return Fail("the operator {} does not stop", *holder);
    }
    co_return Result<>();
  }

  Task<Result<>> Each(kube::Resource kind, std::string ns,
                      Task<Result<>> (Releaser::*visit)(JsonView)) {
    std::string next;
    do {
      const std::string path =
          fmt::format("{}?limit=200&continue={}", kind.CollectionPath(ns), PercentEncode(next));
      const kube::ApiResult reply = co_await client_.Send({.path = path});
      if (!reply) {
        // An operator with no rights outside its namespace has left no marks there.
        if (reply.error().code == 403 && ns != options_.ns) co_return Result<>();
        co_return Fail("listing {}: {}", kind.plural, reply.error().message);
      }
      const kube::Reply& page = *reply;
      for (const JsonView object : page["items"].Items())
        WEIR_CO_CHECK(co_await (this->*visit)(object));
      next = page["metadata"]["continue"].String();
    } while (!next.empty());
    co_return Result<>();
  }

  Task<Result<>> NoteOwner(JsonView object) {
    if (object["spec"]["namespaces"].Strings() != std::vector{options_.ns}) {
      foreign_.emplace(object["kind"].String(), KeyOf(object).name);
    }
    co_return Result<>();
  }

  Result<> Check(const std::string& doing, const kube::ApiResult& reply) {
    busy_ = true;
    if (reply) fmt::print("{}\n", doing);
    if (reply || reply.error().code == 404 || reply.error().code == 409) return {};
    return Fail("{}: {}", doing, reply.error().message);
  }

  Task<Result<>> FreeNode(JsonView object) {
    const model::Node node = model::ParseNode(object);
    if (const std::string by = steering::MarkedBy(node);
        !by.empty() && !foreign_.contains({"Reservation", by})) {
      WEIR_CO_CHECK(Check("freeing node " + node.name,
                          co_await controllers::MarkNode(client_, node.name, {})));
    }
    if (node.drained_by.empty() || !node.released_by.empty() ||
        foreign_.contains({"WorkerPool", node.drained_by})) {
      co_return Result<>();
    }
    co_return Check("uncordoning node " + node.name,
                    co_await client_.Send(controllers::UncordonRequest(node.name)));
  }

  Task<Result<>> ResumeJob(JsonView object) {
    const std::optional<steering::Job> job = steering::ParseJob(object);
    if (!job || !job->placing_again) co_return Result<>();
    const kube::Key key = KeyOf(object);
    co_return Check("resuming Job " + key.ToString(),
                    co_await client_.Send(
                        MergePatch(kube::kJobs.ObjectPath(key), steering::ResumePatch(*job))));
  }

  Task<Result<>> Ungate(JsonView object) {
    const std::optional<steering::Pod> pod = steering::ParsePod(object);
    if (!pod || !pod->gated || pod->terminating) co_return Result<>();
    const kube::Key key = KeyOf(object);
    co_return Check("ungating pod " + key.ToString(),
                    co_await client_.Send(
                        MergePatch(kube::kPods.ObjectPath(key), steering::SteerPatch(*pod, {}))));
  }

  kube::Client& client_;
  const ReleaseOptions& options_;
  std::set<std::pair<std::string, std::string>> foreign_;  // kinds and names that others serve
  bool busy_ = false;
};

}  // namespace

Result<> Release(const ReleaseOptions& options) {
  Loop loop;
  WEIR_TRY(const auto client, kube::Client::Connect(loop, options.cluster));
  Releaser releaser(*client, options);
  return RunToEnd(loop, releaser.Run());
}

}  // namespace weir::cli
