#pragma once

#include <string>
#include <string_view>

namespace weir::scalers::azure {

// The RE2 pattern for a glob in KEDA's dialect: * and ? match a slash too, [a-z] and [!a-z] are
// classes, {a,b} is a choice, and a backslash quotes. A malformed glob gives a malformed pattern.
std::string GlobToPattern(std::string_view glob);

}  // namespace weir::scalers::azure
