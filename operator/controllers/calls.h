#pragma once

// For work that is a series of requests, and stops at the first that fails.

#include <string>

#include "operator/api/names.h"
#include "operator/kube/client.h"

namespace weir::controllers {

// The error begins with `doing`: "cordoning node a: forbidden".
inline Task<Result<kube::Reply>> Call(kube::Client& client, std::string doing,
                                      kube::Request request) {
  kube::ApiResult reply = co_await client.Send(std::move(request));
  if (!reply) co_return Fail("{}: {}", doing, reply.error().message);
  co_return std::move(*reply);
}

inline kube::Request MergePatch(const std::string& path, std::string body) {
  return {.method = kube::Method::kMergePatch,
          .path = fmt::format("{}?fieldManager={}", path, api::kFieldManager),
          .body = std::move(body)};
}

}  // namespace weir::controllers
