#pragma once

// What Azure's queues and blobs have in common: the account, its signatures and its errors.

#include <string>
#include <string_view>

#include "scalers/http/session.h"

namespace weir::scalers::azure {

enum class StorageService { kQueue, kBlob };

struct StorageAccount {
  http::Url url;
  http::Access access;
  std::string when_refused;  // what to check after HTTP 403, for this kind of credential

  // For a reply that is not ok. `subject` is what was asked for: "queue orders".
  tl::unexpected<Error> Explain(const http::Response& reply, std::string_view subject) const;
};

Keys StorageKeys();
Result<StorageAccount> ParseStorageAccount(const Settings& settings, StorageService service);

// Signs a GET with Shared Key. `key` is the account key's bytes.
void SignSharedKey(http::Request& request, std::string_view account, std::string_view key,
                   Time now);

}  // namespace weir::scalers::azure
