#pragma once

// Cut a reply into its objects as it arrives, so that only one is in memory at a time and a bad one
// spoils no other. Chunks may end anywhere.

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace weir::kube {

// Many times what the API server stores. A longer object is cut short, and then does not parse.
inline constexpr size_t kMaxObjectBytes = size_t{32} << 20;

using OnPiece = std::function<void(std::string_view)>;

// For a watch: gives each complete line that is not empty.
class LineSplitter {
 public:
  void Feed(std::string_view chunk, const OnPiece& on_line);

 private:
  std::string line_;
};

// For a list: gives each object of the array that the top-level JSON object holds.
class ItemSplitter {
 public:
  void Feed(std::string_view chunk, const OnPiece& on_item);

  // The list so far, with its array left empty.
  const std::string& envelope() const { return envelope_; }

 private:
  std::string envelope_;
  std::string item_;
  size_t depth_ = 0;
  bool in_array_ = false;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace weir::kube
