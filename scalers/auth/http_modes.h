#pragma once

// KEDA's `authModes`, for triggers that read from any HTTP server.

#include "scalers/http/session.h"
#include "scalers/key.h"

namespace weir::scalers::auth {

// `authModes` and every mode's keys, with TlsKeys and OAuthKeys.
Keys HttpAuthKeys();

// `ca` counts with any mode or none. A pod identity together with a mode is an error, so a caller
// that supports one may set `authorizer` afterwards.
Result<http::Access> ParseHttpAuth(const Settings& settings);

}  // namespace weir::scalers::auth
