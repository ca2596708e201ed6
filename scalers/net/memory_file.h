#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"

namespace weir::scalers {

// Text with a path, for libraries that take certificates only from files. It never reaches a disk.
class MemoryFile {
 public:
  static Result<MemoryFile> Make(std::string_view content);

  MemoryFile() = default;
  MemoryFile(MemoryFile&& other) noexcept { *this = std::move(other); }
  MemoryFile& operator=(MemoryFile&& other) noexcept;
  ~MemoryFile();

  // Without content, a path at which no file can be.
  const std::string& path() const { return path_; }

 private:
  int descriptor_ = -1;
  std::string path_ = "/dev/null/none";
};

}  // namespace weir::scalers
