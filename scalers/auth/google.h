#pragma once

// Tokens for Cloud Monitoring, from a service account key or from GKE's metadata server.

#include "scalers/auth/token.h"
#include "scalers/key.h"

namespace weir::scalers::auth {

inline constexpr std::string_view kGoogleMonitoringHosts = R"(monitoring\.googleapis\.com)";

Keys GoogleKeys();

// Whether the trigger asks for Google credentials in any way.
bool HasGoogleCredentials(const Settings& settings);

struct GoogleCredentials {
  http::AuthorizerFactory authorizer;
  // The project that they belong to. It may have to be asked for, so it comes as a token's value.
  TokenSource project;
};

// podIdentity gcp comes before a key.
Result<GoogleCredentials> ParseGoogleCredentials(const Settings& settings);

}  // namespace weir::scalers::auth
