#include "operator/controllers/operator.h"

#include <future>

#include "base/log.h"
#include "operator/controllers/controller.h"
#include "operator/controllers/footprint.h"
#include "operator/controllers/http_server.h"
#include "operator/controllers/metrics.h"
#include "operator/kube/leader_election.h"
#include "operator/kube/shutdown.h"

namespace weir::controllers {
namespace {

Options WithDefaults(Options options, const std::string& own_namespace) {
  const std::string& watched = options.watch_namespace;
  if (options.cluster_object_namespace.empty()) options.cluster_object_namespace = own_namespace;
  if (options.placeholder_namespace.empty()) options.placeholder_namespace = own_namespace;
  if (options.lease_namespace.empty())
    options.lease_namespace = watched.empty() ? own_namespace : watched;
  // An operator that takes no part in the election must not disturb one that does.
  if (options.lease_name.empty())
    options.lease_name = options.leader_elect ? "weir" : "weir-heartbeat";
  return options;
}

// The life of the process: stand by, lead, hand over.
class Operator {
 public:
  Operator(kube::Client& client, Metrics& metrics, Options options)
      : client_(client),
        metrics_(metrics),
        options_(std::move(options)),
        signal_(client.loop(), [this] {
          if (shutdown_.empty()) shutdown_.Spawn(ShutDown());
        }) {}

  Result<> Run() {
    WEIR_TRY(const auto probes, HttpServer::Start(options_.probe_address, ProbePages()));
    WEIR_TRY(const auto scrapes, HttpServer::Start(options_.metrics_address, MetricsPages()));
    log::Info("starting", {{"version", WEIR_VERSION},
                           {"identity", identity_},
                           {"namespace", options_.watch_namespace}});
    client_.FenceWrites([this] { return election_ && election_->MayWrite(); });
    if (options_.dry_run) {
      Lead();
    } else {
      election_.emplace(
          client_,
          kube::LeaseOptions{.lease = {options_.lease_namespace, options_.lease_name},
                             .identity = identity_,
                             .exclusive = options_.leader_elect},
          [this] { Lead(); }, [this] { StepDown(); });
    }
    client_.loop().Run();
    return outcome_;
  }

 private:
  void Lead() {
    if (!shutdown_.empty()) return;
    log::Info("leading");
    metrics_.SetLeader(true);
    controller_.emplace(client_, options_, identity_, metrics_);
  }

  void StepDown() {
    outcome_ = Fail("lost the Lease {}/{}", options_.lease_namespace, options_.lease_name);
    client_.loop().Stop();
  }

  Task<> ShutDown() {
    log::Info("shutting down");
    if (controller_) co_await controller_->Drain();
    controller_.reset();
    if (election_) co_await election_->Release();
    client_.loop().Stop();
  }

  // For the servers' threads. It fails if the deciding thread is stuck, which is what a liveness
  // probe should find out.
  template <class T>
  Result<T> AskLoop(std::function<Result<T>()> question) {
    auto task = std::make_shared<std::packaged_task<Result<T>()>>(std::move(question));
    std::future<Result<T>> answer = task->get_future();
    client_.loop().Post([task] { (*task)(); });
    if (answer.wait_for(3s) != std::future_status::ready)
      return Fail("the operator is not responding");
    return answer.get();
  }

  HttpServer::Pages ProbePages() {
    auto ready = [this]() -> Result<std::string> {
      if (controller_ && !controller_->synced())
        return Fail("still listing ScaledJobs, Jobs and pods");
      return "ok\n";
    };
    return {{"/healthz", [this] { return AskLoop<std::string>([] { return "ok\n"; }); }},
            {"/readyz", [this, ready] { return AskLoop<std::string>(ready); }}};
  }

  HttpServer::Pages MetricsPages() {
    return {{"/metrics", [this]() -> Result<std::string> {
               WEIR_TRY(const Scrape scrape, AskLoop<Scrape>([this] { return Samples(); }));
               return metrics_.Render(scrape, Now());
             }}};
  }

  Scrape Samples() const {
    Scrape scrape;
    if (!controller_) return scrape;
    scrape.scaled_jobs.reserve(controller_->reconcilers().size());
    for (const auto& [key, reconciler] : controller_->reconcilers()) {
      const api::Status& status = reconciler.recorder().status();
      if (status.conditions.empty()) continue;
      scrape.scaled_jobs.push_back({.key = key,
                                    .triggers = status.triggers,
                                    .executions = status.executions,
                                    .ready = status.condition("Ready").status == "True",
                                    .reason = status.MainReason(),
                                    .tally = reconciler.recorder().tally()});
    }
    for (const auto& [name, pool] : controller_->pools().reconcilers()) {
      if (!pool.status().ready.type.empty()) scrape.pools.emplace_back(name, pool.status());
    }
    return scrape;
  }

  kube::Client& client_;
  Metrics& metrics_;
  const Options options_;
  const std::string identity_ = kube::UniqueIdentity();
  Result<> outcome_;
  std::optional<kube::LeaderElection> election_;
  std::optional<Controller> controller_;
  TaskScope shutdown_;
  kube::ShutdownSignal signal_;
};

}  // namespace

Result<> RunOperator(Options options) {
  Loop loop;
  Footprint footprint(loop);
  Metrics metrics;
  WEIR_TRY(const auto client,
           kube::Client::Connect(loop, options.cluster,
                                 {.on_reply = std::bind_front(&Metrics::CountRequest, &metrics)}));
  return Operator(*client, metrics, WithDefaults(std::move(options), client->default_namespace()))
      .Run();
}

}  // namespace weir::controllers
