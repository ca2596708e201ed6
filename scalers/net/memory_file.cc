#include "scalers/net/memory_file.h"

#include <system_error>

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace weir::scalers {

Result<MemoryFile> MemoryFile::Make(std::string_view content) {
  MemoryFile file;
  if (content.empty()) return file;
  file.descriptor_ = memfd_create("pem", MFD_CLOEXEC);
  // libpq refuses a key that others could read.
  if (file.descriptor_ < 0 || fchmod(file.descriptor_, S_IRUSR) != 0 ||
      write(file.descriptor_, content.data(), content.size()) != std::ssize(content)) {
    return Fail("cannot hold a certificate in memory: {}", std::generic_category().message(errno));
  }
  file.path_ = fmt::format("/proc/self/fd/{}", file.descriptor_);
  return file;
}

MemoryFile& MemoryFile::operator=(MemoryFile&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

MemoryFile::~MemoryFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace weir::scalers
