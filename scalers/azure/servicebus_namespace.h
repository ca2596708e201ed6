#pragma once

// Where a Service Bus namespace is, and how to prove the right to look into it.

#include <string>

#include "scalers/http/session.h"

namespace weir::scalers::azure {

struct Namespace {
  http::Url url;
  http::Access access;
  std::string when_refused;  // what to check after HTTP 401, for this kind of credential
};

Keys NamespaceKeys();
Result<Namespace> ParseNamespace(const Settings& settings);

// The value of an Authorization header, good for this URL alone.
std::string SharedAccessSignature(const http::Url& url, std::string_view key_name,
                                  std::string_view key, Time expires);

}  // namespace weir::scalers::azure
