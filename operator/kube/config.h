#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "operator/kube/client.h"
#include "operator/kube/url.h"

namespace weir::kube {

// A token, key or certificate: given in place, or in a file whose content may change.
struct Material {
  std::string data;
  std::filesystem::path file;  // read afresh each time, and preferred to `data`

  bool empty() const { return data.empty() && file.empty(); }
  Result<std::string> Read() const;
};

struct Server {
  Url url;
  Material certificate_authority;  // the system's roots when empty
  std::string tls_server_name;
  bool insecure_skip_tls_verify = false;
  std::optional<Url> proxy;
};

// A program that prints credentials, as the managed clusters' logins do.
struct ExecPlugin {
  enum class Interactive { kNever, kIfAvailable, kAlways };

  std::string api_version;
  std::string command;
  std::vector<std::string> args;
  StringMap env;
  Interactive interactive = Interactive::kIfAvailable;
  bool provide_cluster_info = false;
  std::string cluster_config;  // JSON: the cluster's extension for the plugin, if it has one
  std::string install_hint;
};

struct User {
  Material token;
  Material certificate;
  Material key;
  std::optional<ExecPlugin> exec;
};

// One cluster and how to log in to it.
struct Config {
  Server server;
  User user;
  std::string ns = "default";
};

// What the search for a cluster depends on, so that tests can supply it.
struct Surroundings {
  std::function<std::string(const char*)> variable;
  std::filesystem::path service_account = "/var/run/secrets/kubernetes.io/serviceaccount";
};

Result<Config> LoadConfig(const ConfigSource& source, const Surroundings& surroundings);

}  // namespace weir::kube
