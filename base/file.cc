#include "base/file.h"

#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>

namespace weir {

Result<std::string> ReadFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string content;
  std::array<char, 16384> block{};
  while (file && content.size() <= kMaxInputBytes) {
    file.read(block.data(), block.size());
    content.append(block.data(), file.gcount());
  }
  if (content.size() > kMaxInputBytes) return Fail("{} is larger than 16 MiB", path.string());
  if (!file.eof()) {
    return Fail("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  }
  return content;
}

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace weir
