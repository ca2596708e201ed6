#include "operator/kube/credentials.h"

#include <algorithm>
#include <thread>

#include "base/log.h"
#include "operator/kube/exec_plugin.h"

namespace weir::kube {
namespace {

constexpr Duration kRereadFiles = 1min;
constexpr Duration kRereadAfterFailure = 5s;
constexpr Duration kRenewBeforeExpiry = 10s;
constexpr Duration kUntilRejected = 24h * 365;

Result<std::string> Authorization(std::string_view token) {
  token = Trim(token);
  if (std::ranges::any_of(token, [](char c) { return c <= ' ' || c > '~'; })) {
    return Fail("the token holds a space, a line break or a character that is not ASCII");
  }
  return token.empty() ? "" : fmt::format("Bearer {}", token);
}

// A file that is being rewritten may be empty for a moment.
Result<std::string> ReadWhole(const Material& material) {
  WEIR_TRY(std::string content, material.Read());
  if (!material.file.empty() && Trim(content).empty()) {
    return Fail("{} is empty", material.file.string());
  }
  return content;
}

}  // namespace

Result<Credentials::Fetched> Credentials::Fetch(const Config& config,
                                                std::shared_ptr<const Tls> tls,
                                                const std::stop_token& stop) {
  const auto& [server, user, ns] = config;
  TlsSettings settings{.server_name = server.tls_server_name.empty() ? server.url.host
                                                                     : server.tls_server_name};
  WEIR_TRY(settings.authority, ReadWhole(server.certificate_authority));
  WEIR_TRY(settings.certificate, ReadWhole(user.certificate));
  WEIR_TRY(settings.key, ReadWhole(user.key));
  WEIR_TRY(std::string token, ReadWhole(user.token));
  Duration lifetime = kRereadFiles;
  if (user.exec) {
    WEIR_TRY(ExecCredential printed, RunExecPlugin(*user.exec, server, stop));
    token = std::move(printed.token);
    settings.certificate = std::move(printed.certificate);
    settings.key = std::move(printed.key);
    lifetime = kUntilRejected;
    if (printed.expiry) {
      lifetime = std::clamp<Duration>(*printed.expiry - Now() - kRenewBeforeExpiry, 1s, lifetime);
    }
  }
  // Keeping the same object keeps the connections.
  if (!tls || tls->settings() != settings) {
    WEIR_TRY(tls, Tls::Parse(std::move(settings)));
  }
  WEIR_TRY(std::string authorization, Authorization(token));
  return Fetched{{std::move(authorization), std::move(tls)}, lifetime};
}

Result<> Credentials::Check() {
  if (config_.user.exec) return {};
  WEIR_TRY(Fetched fetched, Fetch(config_, nullptr, {}));
  Keep(std::move(fetched));
  return {};
}

Task<Result<Credential>> Credentials::Get() {
  if (current_ && std::chrono::steady_clock::now() < expiry_) co_return *current_;
  const Promise<Result<Credential>> refreshed = waiting_.emplace_back(loop_);
  if (refreshing_.empty()) refreshing_.Spawn(Refresh());
  co_return co_await refreshed;
}

void Credentials::Expire(const Credential& rejected) {
  if (current_ == rejected) expiry_ = {};
}

void Credentials::Keep(Fetched fetched) {
  current_ = std::move(fetched.credential);
  expiry_ = std::chrono::steady_clock::now() + fetched.lifetime;
}

Task<> Credentials::Refresh() {
  const Promise<Result<Fetched>> done(loop_);
  const std::jthread worker(
      [this, done, tls = current_ ? current_->tls : nullptr](const std::stop_token& stop) {
        done.Set(Fetch(config_, tls, stop));
      });
  Result<Fetched> fetched = co_await done;
  if (!fetched && current_ && !config_.user.exec) {
    log::Warning("keeping the last credentials", {{"error", fetched.error().message}});
    fetched = Fetched{*current_, kRereadAfterFailure};
  }
  if (fetched) Keep(*fetched);
  const Result<Credential> outcome = fetched.map([](const Fetched& f) { return f.credential; });
  for (const auto& waiter : std::exchange(waiting_, {})) waiter.Set(outcome);
}

}  // namespace weir::kube
