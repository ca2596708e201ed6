#pragma once

#include <filesystem>
#include <string>

#include "base/result.h"

namespace weir {

// The limit on any one input: a file, or a reply from a trigger's server.
inline constexpr size_t kMaxInputBytes = size_t{16} << 20;

// Opens the path afresh, so a rotated token is seen. The error names the path.
Result<std::string> ReadFile(const std::filesystem::path& path);

// An environment variable, or the empty string.
std::string Environment(const char* name);

}  // namespace weir
