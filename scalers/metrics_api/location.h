#pragma once

// Pure: finding the number that `valueLocation` names in a reply. Errors never quote the reply.

#include <functional>
#include <optional>
#include <string_view>

#include "base/result.h"

namespace weir::scalers::metrics_api {

// Safe to call from any thread.
using Finder = std::function<Result<double>(std::string_view reply)>;

// `format` is json, yaml or xml.
Result<Finder> ParsePath(std::string_view format, std::string_view location);

// For Prometheus's text format: `name{label="value"}`.
Result<Finder> ParseSelector(std::string_view location);

// A finite number, which may have the suffix of a Kubernetes quantity: "12", "500m", "1Ki".
std::optional<double> ParseAmount(std::string_view text);

}  // namespace weir::scalers::metrics_api
