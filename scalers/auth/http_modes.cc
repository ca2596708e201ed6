#include "scalers/auth/http_modes.h"

#include <algorithm>

#include "scalers/auth/oauth.h"

namespace weir::scalers::auth {
namespace {

Result<> Need(const Settings& settings, std::string_view mode,
              std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (!settings.Has(key)) {
      return Fail("authModes has {}, which needs the authentication parameter {}", mode, key);
    }
  }
  return {};
}

Result<> AddMode(const Settings& settings, std::string_view mode, http::Access& access) {
  if (mode == "basic") {
    WEIR_CHECK(Need(settings, mode, {"username"}));
    access.headers.emplace_back(
        "Authorization",
        http::BasicAuthorization(settings.Text("username"), settings.Text("password")));
  } else if (mode == "bearer") {
    WEIR_CHECK(Need(settings, mode, {"bearerToken"}));
    access.headers.emplace_back("Authorization", "Bearer " + settings.Text("bearerToken"));
  } else if (mode == "custom") {
    WEIR_CHECK(Need(settings, mode, {"customAuthHeader", "customAuthValue"}));
    access.headers.emplace_back(settings.Text("customAuthHeader"),
                                settings.Text("customAuthValue"));
  } else if (mode == "apiKey") {
    WEIR_CHECK(Need(settings, mode, {"apiKey"}));
    const bool in_query = settings.Text("method") == "query";
    const std::string usual_name = in_query ? "api_key" : "X-API-KEY";
    (in_query ? access.query : access.headers)
        .emplace_back(settings.Has("keyParamName") ? settings.Text("keyParamName") : usual_name,
                      settings.Text("apiKey"));
  } else if (mode == "oauth") {
    WEIR_TRY(access.authorizer, ParseOAuth(settings, access.tls));
  } else {
    WEIR_CHECK(Need(settings, mode, {"cert", "key"}));
  }
  return {};
}

}  // namespace

Keys HttpAuthKeys() {
  const Keys keys = {
      {.name = "authModes",
       .aliases = {"authMode"},
       .kind = Kind::kList,
       .from = "MA",
       .allowed = {"basic", "bearer", "oauth", "tls", "custom", "apiKey"},
       .help = "How to authenticate; at most one of the first three."},
      {.name = "username", .from = "A", .help = "For `basic`."},
      {.name = "password", .from = "A", .help = "For `basic`."},
      {.name = "bearerToken", .aliases = {"token"}, .from = "A", .help = "For `bearer`."},
      {.name = "customAuthHeader", .from = "A", .help = "The header's name, for `custom`."},
      {.name = "customAuthValue", .from = "A", .help = "The header's value, for `custom`."},
      {.name = "apiKey", .from = "MA", .help = "For `apiKey`."},
      {.name = "method",
       .from = "MA",
       .fallback = "header",
       .allowed = {"header", "query"},
       .help = "Where the API key goes."},
      {.name = "keyParamName",
       .from = "MA",
       .help = "Its name there, if not `X-API-KEY` or `api_key`."},
  };
  return keys + OAuthKeys() + TlsKeys();
}

Result<http::Access> ParseHttpAuth(const Settings& settings) {
  const std::vector<std::string>& modes = settings.List("authModes");
  if (!modes.empty() && settings.config().identity.provider != PodIdentity::Provider::kNone) {
    return Fail("authModes cannot be used together with podIdentity");
  }
  const auto sets_authorization = [](const std::string& mode) {
    return mode == "basic" || mode == "bearer" || mode == "oauth";
  };
  if (std::ranges::count_if(modes, sets_authorization) > 1) {
    return Fail("authModes may have only one of basic, bearer and oauth");
  }
  http::Access access;
  WEIR_TRY(access.tls, ParseTls(settings));  // first: the OAuth issuer is reached with it too
  for (const std::string& mode : modes) WEIR_CHECK(AddMode(settings, mode, access));
  return access;
}

}  // namespace weir::scalers::auth
