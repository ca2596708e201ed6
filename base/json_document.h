#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/json.h"

namespace weir {

// A parsed tree that is only read, for files that need not compile nlohmann/json.hpp.
// Copies share the tree, and its views last as long as one of them does.
class JsonDocument {
 public:
  static Result<JsonDocument> Parse(std::string_view text);

  JsonView root() const { return json_ ? JsonView(*json_) : JsonView(); }
  JsonView operator[](std::string_view key) const { return root()[key]; }

 private:
  std::shared_ptr<const Json> json_;
};

// The text as a JSON string, with its quotes.
std::string QuoteJson(std::string_view text);

}  // namespace weir
