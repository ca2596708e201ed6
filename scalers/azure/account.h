#pragma once

// The two ways to name an Azure account: a connection string, or a name within a cloud.

#include <string_view>

#include "scalers/http/url.h"
#include "scalers/settings.h"

namespace weir::scalers::azure {

// The pairs of "Name=value;Name=value", with names in lower case. No error quotes the text.
Result<StringMap> ParseConnectionString(std::string_view text);

// "<scheme>://<name>.<suffix>", where neither part can make it lead elsewhere. `name_key` is what
// the user calls the name. The suffix may end with a port.
Result<http::Url> AccountUrl(std::string_view scheme, std::string_view name_key,
                             std::string_view name, std::string_view suffix);

// cloud and endpointSuffix.
Keys CloudKeys();

// The URL of the account under `name_key`. `service` is "servicebus", "queue.core" or "blob.core".
Result<http::Url> CloudUrl(const Settings& settings, std::string_view name_key,
                           std::string_view service);

inline bool UsesWorkloadIdentity(const Settings& settings) {
  return settings.config().identity.provider == PodIdentity::Provider::kAzureWorkload;
}

}  // namespace weir::scalers::azure
