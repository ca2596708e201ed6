#include "operator/placement/natural_order.h"

#include <algorithm>
#include <tuple>

namespace weir::placement {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// A run of digits, which is ordered by its length and then its text, or any one other character.
auto Take(std::string_view& text) {
  const size_t digits = std::ranges::find_if_not(text, IsDigit) - text.begin();
  const char kind = digits > 0 ? '0' : text.front();
  std::string_view number = text.substr(0, digits);
  while (number.starts_with('0')) number.remove_prefix(1);
  text.remove_prefix(std::max<size_t>(digits, 1));
  return std::tuple(kind, number.size(), number);
}

}  // namespace

bool NaturallyBefore(std::string_view a, std::string_view b) {
  // Names in one cluster mostly begin alike.
  size_t same = std::ranges::mismatch(a, b).in1 - a.begin();
  while (same > 0 && IsDigit(a[same - 1])) --same;
  std::string_view left = a.substr(same);
  std::string_view right = b.substr(same);
  while (!left.empty() && !right.empty()) {
    if (const auto order = Take(left) <=> Take(right); order != 0) return order < 0;
  }
  return left.empty() && right.empty() ? a < b : left.empty();
}

}  // namespace weir::placement
