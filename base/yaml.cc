// On libyaml, because yaml-cpp holds a whole line's tokens before it reports the first, and so
// spends seconds and gigabytes on a line of brackets before any limit can be applied.

#include "base/yaml.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include <nlohmann/json.hpp>
#include <yaml.h>

#include "base/file.h"

namespace weir {
namespace {

// Roughly what a value takes in memory besides its text.
constexpr size_t kBytesPerValue = 64;

std::string_view View(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

bool IsOneOf(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

template <class Number>
std::optional<Number> Whole(std::string_view text, auto... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

// What an unquoted scalar means.
Json Interpret(std::string_view text) {
  if (IsOneOf(text, {"", "~", "null", "Null", "NULL"})) return nullptr;
  if (IsOneOf(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON"})) {
    return true;
  }
  if (IsOneOf(text, {"false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF"})) {
    return false;
  }
  std::string digits(text.substr(text.starts_with('+') ? 1 : 0));
  if (!digits.starts_with('_')) std::erase(digits, '_');
  for (const auto& [prefix, base] :
       {std::pair<std::string_view, int>("0x", 16), {"0o", 8}, {"0b", 2}, {"0", 8}, {"", 10}}) {
    if (!digits.starts_with(prefix)) continue;
    if (const auto number = Whole<int64_t>(digits.substr(prefix.size()), base)) return *number;
  }
  const std::optional<double> number = Whole<double>(digits);
  return number && std::isfinite(*number) ? Json(*number) : Json(text);
}

struct Value {
  Json json;
  size_t bytes = kBytesPerValue;
  int depth = 0;  // of the lists and mappings in it, itself included

  void Count(const Value& child) {
    bytes += child.bytes;
    depth = std::max(depth, child.depth + 1);
  }
};

class Reader {
 public:
  explicit Reader(std::string_view text) {
    yaml_parser_initialize(&parser_);
    const char* bytes = text.empty() ? "" : text.data();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const yaml_char_t*>(bytes),
                                 text.size());
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Result<std::vector<Json>> ReadDocuments() {
    std::vector<Json> documents;
    while (event_.type != YAML_STREAM_END_EVENT) {
      WEIR_CHECK(Advance());
      if (event_.type != YAML_DOCUMENT_START_EVENT) continue;
      WEIR_CHECK(Advance());
      WEIR_TRY(Value document, ReadValue(0));
      documents.push_back(std::move(document.json));
    }
    return documents;
  }

 private:
  Result<> Advance() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) != 0) return {};
    const std::string_view problem = parser_.problem == nullptr ? "too large" : parser_.problem;
    if (parser_.error == YAML_READER_ERROR) {
      return Fail("not valid YAML at byte {}: {}", parser_.problem_offset, problem);
    }
    return Fail("not valid YAML at line {}: {}", parser_.problem_mark.line + 1, problem);
  }

  tl::unexpected<Error> Refuse(std::string_view problem) const {
    return Fail("YAML with {} (at line {})", problem, event_.start_mark.line + 1);
  }

  Result<> CheckDepth(int depth) const {
    if (depth <= kMaxNesting) return {};
    return Fail("YAML nested more than {} levels deep", kMaxNesting);
  }

  Result<Value> Copy(const Value& value) {
    copied_bytes_ += value.bytes;
    if (copied_bytes_ > kMaxInputBytes) return Refuse("aliases that expand to more than 16 MiB");
    return value;
  }

  // Begins at the value's first event and ends at its last. `level` counts those around it.
  Result<Value> ReadValue(int level) {
    switch (event_.type) {
      case YAML_ALIAS_EVENT:
        return ReadAlias(level);
      case YAML_SEQUENCE_START_EVENT: {
        std::string anchor(View(event_.data.sequence_start.anchor));
        return Remember(anchor, ReadList(level + 1));
      }
      case YAML_MAPPING_START_EVENT: {
        std::string anchor(View(event_.data.mapping_start.anchor));
        return Remember(anchor, ReadMapping(level + 1));
      }
      default:
        return Remember(std::string(View(event_.data.scalar.anchor)), ReadScalar());
    }
  }

  Result<Value> Remember(const std::string& anchor, Result<Value> value) {
    if (value && !anchor.empty()) {
      WEIR_TRY(anchors_[anchor], Copy(*value));
    }
    return value;
  }

  Result<Value> ReadAlias(int level) {
    const auto found = anchors_.find(View(event_.data.alias.anchor));
    if (found == anchors_.end()) return Refuse("an alias of no earlier value");
    WEIR_CHECK(CheckDepth(level + found->second.depth));
    return Copy(found->second);
  }

  std::string_view ScalarText() const {
    return {reinterpret_cast<const char*>(event_.data.scalar.value), event_.data.scalar.length};
  }

  Value ReadScalar() const {
    const std::string_view tag = View(event_.data.scalar.tag);
    const bool is_text =
        tag.empty() ? event_.data.scalar.style != YAML_PLAIN_SCALAR_STYLE : tag == YAML_STR_TAG;
    return {is_text ? Json(ScalarText()) : Interpret(ScalarText()),
            kBytesPerValue + ScalarText().size()};
  }

  Result<Value> ReadList(int level) {
    WEIR_CHECK(CheckDepth(level));
    Value list{.json = Json::array(), .depth = 1};
    while (true) {
      WEIR_CHECK(Advance());
      if (event_.type == YAML_SEQUENCE_END_EVENT) return list;
      WEIR_TRY(Value item, ReadValue(level));
      list.Count(item);
      list.json.push_back(std::move(item.json));
    }
  }

  Result<Value> ReadMapping(int level) {
    WEIR_CHECK(CheckDepth(level));
    Value mapping{.json = Json::object(), .depth = 1};
    while (true) {
      WEIR_CHECK(Advance());
      if (event_.type == YAML_MAPPING_END_EVENT) break;
      if (event_.type != YAML_SCALAR_EVENT) return Refuse("a key that is not plain text");
      const std::string key(ScalarText());
      if (mapping.json.contains(key)) return Refuse("a key that is given twice");
      WEIR_CHECK(Advance());
      WEIR_TRY(Value member, ReadValue(level));
      member.bytes += kBytesPerValue + key.size();
      mapping.Count(member);
      mapping.json[key] = std::move(member.json);
    }
    WEIR_CHECK(Merge(mapping.json.get_ref<Json::object_t&>()));
    return mapping;
  }

  // A mapping's own keys come before those under "<<", and of those the earlier come first.
  Result<> Merge(Json::object_t& members) const {
    const auto entry = members.extract("<<");
    if (!entry) return {};
    Json& merged = entry.mapped();
    if (!merged.is_array()) merged = Json::array({std::move(merged)});
    for (Json& source : merged) {
      if (!source.is_object()) return Refuse("a merge of something that is not a mapping");
      members.merge(source.get_ref<Json::object_t&>());
    }
    return {};
  }

  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::map<std::string, Value, std::less<>> anchors_;
  size_t copied_bytes_ = 0;
};

}  // namespace

Result<std::vector<Json>> ParseYaml(std::string_view text) { return Reader(text).ReadDocuments(); }

}  // namespace weir
