#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"

namespace weir {

using Json = nlohmann::json;

inline constexpr int kMaxNesting = 64;

// The error gives the position and never quotes the text, which may hold credentials.
Result<Json> ParseJson(std::string_view text, int max_nesting = kMaxNesting);

// Bytes that are not UTF-8 become U+FFFD. With an indent, the text has several lines.
std::string DumpJson(const Json& json, int indent = -1);

// Reads a JSON tree without throwing: whatever is absent, null or of another type is empty.
// It also spares its users the cost of compiling nlohmann/json.hpp. The tree must outlive it.
class JsonView {
 public:
  JsonView() = default;
  JsonView(const Json& json);  // NOLINT(google-explicit-constructor): like string to string_view
  JsonView(Json&&) = delete;

  explicit operator bool() const { return json_ != nullptr; }
  JsonView operator[](std::string_view key) const;

  std::string String() const;
  std::optional<int64_t> Integer() const;
  std::optional<double> Number() const;
  std::optional<bool> Bool() const;
  std::optional<Time> Timestamp() const { return ParseTime(String()); }
  // A string, number or boolean as text, for values that people write with or without quotes.
  std::optional<std::string> Scalar() const;

  std::vector<JsonView> Items() const;
  std::vector<std::pair<std::string_view, JsonView>> Members() const;
  std::vector<std::string> Strings() const;
  StringMap Map() const;  // the scalar members

  std::string Dump() const;
  const Json* get() const { return json_; }

 private:
  const Json* json_ = nullptr;
};

}  // namespace weir
