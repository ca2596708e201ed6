#include "base/json.h"

#include <nlohmann/json.hpp>

#include "base/json_document.h"

namespace weir {
namespace {

// Checked before parsing: nlohmann's depth callback makes large arrays quadratic.
bool NestsDeeperThan(std::string_view text, int limit) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string) {
      if (c == '\\') ++i;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '{' || c == '[') {
      if (++depth > limit) return true;
    } else if (c == '}' || c == ']') {
      --depth;
    }
  }
  return false;
}

}  // namespace

Result<Json> ParseJson(std::string_view text, int max_nesting) {
  if (NestsDeeperThan(text, max_nesting)) {
    return Fail("JSON nested more than {} levels deep", max_nesting);
  }
  try {
    return Result<Json>(tl::in_place, Json::parse(text));
  } catch (const Json::parse_error& error) {
    return Fail("not valid JSON (at byte {})", error.byte);
  } catch (const Json::out_of_range&) {
    return Fail("JSON with a number too large to hold");
  }
}

std::string DumpJson(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Result<JsonDocument> JsonDocument::Parse(std::string_view text) {
  WEIR_TRY(Json json, ParseJson(text));
  JsonDocument document;
  document.json_ = std::make_shared<const Json>(std::move(json));
  return document;
}

std::string QuoteJson(std::string_view text) { return DumpJson(Json(text)); }

JsonView::JsonView(const Json& json) : json_(json.is_null() ? nullptr : &json) {}

JsonView JsonView::operator[](std::string_view key) const {
  if (json_ == nullptr || !json_->is_object()) return {};
  auto found = json_->find(key);
  return found == json_->end() ? JsonView() : JsonView(*found);
}

std::string JsonView::String() const {
  return json_ != nullptr && json_->is_string() ? json_->get<std::string>() : "";
}

std::optional<int64_t> JsonView::Integer() const {
  if (json_ == nullptr || !json_->is_number_integer()) return std::nullopt;
  if (json_->is_number_unsigned() && json_->get<uint64_t>() > INT64_MAX) return std::nullopt;
  return json_->get<int64_t>();
}

std::optional<double> JsonView::Number() const {
  if (json_ == nullptr || !json_->is_number()) return std::nullopt;
  return json_->get<double>();
}

std::optional<bool> JsonView::Bool() const {
  if (json_ == nullptr || !json_->is_boolean()) return std::nullopt;
  return json_->get<bool>();
}

std::optional<std::string> JsonView::Scalar() const {
  if (json_ == nullptr || json_->is_structured()) return std::nullopt;
  return json_->is_string() ? String() : json_->dump();
}

std::vector<JsonView> JsonView::Items() const {
  if (json_ == nullptr || !json_->is_array()) return {};
  return {json_->begin(), json_->end()};
}

std::vector<std::pair<std::string_view, JsonView>> JsonView::Members() const {
  if (json_ == nullptr || !json_->is_object()) return {};
  const auto& members = json_->get_ref<const Json::object_t&>();
  return {members.begin(), members.end()};
}

std::vector<std::string> JsonView::Strings() const {
  std::vector<std::string> strings;
  for (JsonView item : Items()) strings.push_back(item.String());
  return strings;
}

StringMap JsonView::Map() const {
  StringMap map;
  for (const auto& [key, value] : Members()) {
    if (auto text = value.Scalar()) map.emplace(key, std::move(*text));
  }
  return map;
}

std::string JsonView::Dump() const { return json_ == nullptr ? "null" : DumpJson(*json_); }

}  // namespace weir
