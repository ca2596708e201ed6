#pragma once

#include <string_view>

#include "operator/kube/client.h"

namespace weir::kube {

// Parses what an API server sent, which may nest far deeper than users' input may.
Result<Reply> ParseReply(std::string_view text);

// The same for an object of a list or a watch, less its managedFields. They take over half of the
// time, and tell Weir nothing but who suspended a Job, so only then are they kept.
Result<Reply> ParseWatched(std::string_view text);

// From a Status object. Any other body, such as a proxy's page, is not quoted.
ApiError ErrorFromStatus(int code, JsonView status);

}  // namespace weir::kube
