#include "scalers/redis/deployment.h"

namespace weir::scalers::redis {
namespace {

Result<std::vector<Endpoint>> ParseEndpoints(const Settings& settings) {
  std::vector<Endpoint> endpoints;
  for (const std::string& address : settings.List("address")) {
    auto endpoint = Endpoint::Parse(address);
    if (!endpoint) return tl::make_unexpected(endpoint.error().In("address"));
    endpoints.push_back(std::move(*endpoint));
  }
  const std::vector<std::string>& hosts = settings.List("host");
  const std::vector<std::string>& ports = settings.List("port");
  if (hosts.size() != ports.size()) return Fail("give one port for each host");
  for (size_t i = 0; i < hosts.size(); ++i) {
    WEIR_TRY(endpoints.emplace_back(), Endpoint::Make(hosts[i], ports[i]));
  }
  if (endpoints.empty()) return Fail("give address, or host and port");
  return endpoints;
}

}  // namespace

Keys DeploymentKeys(Topology topology) {
  Keys keys = {
      {.name = "address",
       .aliases = {"addresses"},
       .kind = Kind::kList,
       .from = "MAE",
       .help = topology == Topology::kSingle     ? "The server, as `host:port`."
               : topology == Topology::kSentinel ? "The sentinels, as `host:port`."
                                                 : "Some of the nodes, as `host:port`."},
      {.name = "host",
       .aliases = {"hosts"},
       .kind = Kind::kList,
       .from = "MEA",
       .help = "With `port`, instead of `address`."},
      {.name = "port",
       .aliases = {"ports"},
       .kind = Kind::kList,
       .from = "MEA",
       .help = "One for each host."},
      {.name = "username", .from = "MEA", .help = "An ACL user."},
      {.name = "password", .from = "MEA", .help = "That user's password, or the server's."},
  };
  if (topology == Topology::kSentinel) {
    keys = keys + Keys{{.name = "sentinelMaster",
                        .from = "MAE",
                        .required = true,
                        .help = "The sentinels' name for the master."},
                       {.name = "sentinelUsername", .from = "MAE", .help = "For the sentinels."},
                       {.name = "sentinelPassword", .from = "MAE", .help = "For the sentinels."}};
  }
  if (topology != Topology::kCluster) {
    keys.push_back({.name = "databaseIndex",
                    .kind = Kind::kInteger,
                    .fallback = "0",
                    .help = "The database."});
  }
  return keys +
         Keys{{.name = "enableTLS", .kind = Kind::kBool, .fallback = "false", .help = "Use TLS."},
              {.name = "tls",
               .from = "A",
               .allowed = {"enable", "disable"},
               .help = "Instead of `enableTLS`."}} +
         TlsKeys();
}

Result<Deployment> ParseDeployment(const Settings& settings, Topology topology) {
  Deployment deployment{.topology = topology,
                        .login = {.username = settings.Text("username"),
                                  .password = settings.Text("password"),
                                  .deadline = settings.deadline()}};
  WEIR_TRY(deployment.endpoints, ParseEndpoints(settings));
  if (topology == Topology::kSingle) deployment.endpoints.resize(1);
  if (topology != Topology::kCluster) deployment.login.database = settings.Integer("databaseIndex");
  if (topology == Topology::kSentinel) {
    deployment.master = settings.Text("sentinelMaster");
    deployment.sentinel_username = settings.Text("sentinelUsername");
    deployment.sentinel_password = settings.Text("sentinelPassword");
  }
  const bool enabled = settings.Text("tls") == "enable";
  if (settings.Has("tls") && settings.Has("enableTLS") && settings.Bool("enableTLS") != enabled) {
    return Fail("enableTLS and the authentication parameter tls disagree; keep one");
  }
  if (enabled || settings.Bool("enableTLS")) {
    WEIR_TRY(deployment.login.tls, ParseTls(settings));
  }
  return deployment;
}

}  // namespace weir::scalers::redis
