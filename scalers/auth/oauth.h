#pragma once

// OAuth 2's client credentials grant (RFC 6749), and the token reply that other grants share.

#include "scalers/auth/token.h"
#include "scalers/key.h"

namespace weir::scalers::auth {

// oauthTokenURI, clientID, clientSecret, scopes and endpointParams.
Keys OAuthKeys();

// Sends a bearer token got with those keys. `tls` is for the token endpoint.
Result<http::AuthorizerFactory> ParseOAuth(const Settings& settings, const http::Tls& tls);

// Reads `access_token` and `expires_in`. A refusal is reported by its `error` code and `advice`.
Result<Token> ReadTokenReply(const http::Url& issuer, const http::Response& reply,
                             std::string_view advice);

}  // namespace weir::scalers::auth
