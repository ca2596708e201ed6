#include "base/digest.h"

#include <array>

#include <fmt/format.h>
#include <openssl/sha.h>

namespace weir {

std::string ShortDigest(std::string_view text, size_t digits) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, "")).substr(0, digits);
}

}  // namespace weir
