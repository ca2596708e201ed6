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

// The digits may have no sign of their own: "0-5" is not octal for -5.
template <class Number>
std::optional<Number> Whole(bool negative, const std::string& digits, auto... base) {
  if (digits.starts_with('-')) return std::nullopt;
  const std::string text = negative ? "-" + digits : digits;
  Number number{};
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number, base...);
  if (error != std::errc() || end != last) return std::nullopt;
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
  const bool negative = text.starts_with('-');
  std::string digits = Lowercase(text.substr(negative || text.starts_with('+') ? 1 : 0));
  if (!text.starts_with('_')) std::erase(digits, '_');
  for (const auto& [prefix, base] :
       {std::pair<std::string_view, int>("0x", 16), {"0o", 8}, {"0b", 2}, {"0", 8}, {"", 10}}) {
    if (!digits.starts_with(prefix)) continue;
    if (const auto number = Whole<int64_t>(negative, digits.substr(prefix.size()), base)) {
      return *number;
    }
  }
  const std::optional<double> number = Whole<double>(negative, digits);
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

  Result<std::vector<Json>> ReadDocuments(std::vector<Place>* places) {
    std::vector<Json> documents;
    while (event_.type != YAML_STREAM_END_EVENT) {
      WEIR_CHECK(Advance());
      if (event_.type != YAML_DOCUMENT_START_EVENT) continue;
      WEIR_CHECK(Advance());
      Place* place = places == nullptr ? nullptr : &places->emplace_back(Here(""));
      WEIR_TRY(Value document, ReadValue(0, place));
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
    const bool at_tab = parser_.error == YAML_SCANNER_ERROR && *parser_.buffer.pointer == '\t';
    return Fail("not valid YAML at line {}: {}", parser_.problem_mark.line + 1,
                at_tab ? "found a tab; indent with spaces" : problem);
  }

  Place Here(std::string step) const {
    return {std::move(step), static_cast<int>(event_.start_mark.line) + 1,
            static_cast<int>(event_.start_mark.column) + 1};
  }

  Place* AddPlace(Place* parent, std::string step) const {
    return parent == nullptr ? nullptr : &parent->children.emplace_back(Here(std::move(step)));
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
  Result<Value> ReadValue(int level, Place* place) {
    switch (event_.type) {
      case YAML_ALIAS_EVENT:
        return ReadAlias(level);
      case YAML_SEQUENCE_START_EVENT: {
        std::string anchor(View(event_.data.sequence_start.anchor));
        return Remember(anchor, ReadList(level + 1, place));
      }
      case YAML_MAPPING_START_EVENT: {
        std::string anchor(View(event_.data.mapping_start.anchor));
        return Remember(anchor, ReadMapping(level + 1, place));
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

  Result<Value> ReadList(int level, Place* place) {
    WEIR_CHECK(CheckDepth(level));
    Value list{.json = Json::array(), .depth = 1};
    while (true) {
      WEIR_CHECK(Advance());
      if (event_.type == YAML_SEQUENCE_END_EVENT) return list;
      WEIR_TRY(Value item,
               ReadValue(level, AddPlace(place, fmt::format("[{}]", list.json.size()))));
      list.Count(item);
      list.json.push_back(std::move(item.json));
    }
  }

  Result<Value> ReadMapping(int level, Place* place) {
    WEIR_CHECK(CheckDepth(level));
    Value mapping{.json = Json::object(), .depth = 1};
    bool merges = false;
    while (true) {
      WEIR_CHECK(Advance());
      if (event_.type == YAML_MAPPING_END_EVENT) break;
      if (event_.type != YAML_SCALAR_EVENT) return Refuse("a key that is not plain text");
      const std::string key(ScalarText());
      if (mapping.json.contains(key)) return Refuse("a key that is given twice");
      merges |= key == "<<" && event_.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
      Place* member_place = AddPlace(place, key);
      WEIR_CHECK(Advance());
      WEIR_TRY(Value member, ReadValue(level, member_place));
      member.bytes += kBytesPerValue + key.size();
      mapping.Count(member);
      mapping.json[key] = std::move(member.json);
    }
    if (merges) WEIR_CHECK(Merge(mapping.json.get_ref<Json::object_t&>()));
    return mapping;
  }

  // A mapping's own keys come before those under "<<", and of those the earlier come first.
  Result<> Merge(Json::object_t& members) const {
    const auto entry = members.extract("<<");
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

// Other readers also know dates, base 60, infinities and numbers of any length.
bool NeedsQuotes(std::string_view text) {
  const std::string lower = Lowercase(text);
  return !Interpret(text).is_string() || lower.starts_with("0x") || lower.starts_with("0o") ||
         lower.find_first_not_of("0123456789+-.:_ betz") == std::string::npos ||
         IsOneOf(lower, {".inf", "+.inf", "-.inf", ".nan", "<<", "="});
}

class Writer {
 public:
  explicit Writer(std::span<const std::string_view> leading) : leading_(leading) {
    yaml_emitter_initialize(&emitter_);
    yaml_emitter_set_unicode(&emitter_, 1);
    yaml_emitter_set_width(&emitter_, -1);
    auto append = [](void* text, unsigned char* bytes, size_t size) {
      static_cast<std::string*>(text)->append(reinterpret_cast<const char*>(bytes), size);
      return 1;
    };
    yaml_emitter_set_output(&emitter_, append, &text_);
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { yaml_emitter_delete(&emitter_); }

  std::string WriteDocument(const Json& json) {
    Emit(yaml_stream_start_event_initialize, YAML_UTF8_ENCODING);
    Emit(yaml_document_start_event_initialize, nullptr, nullptr, nullptr, 1);
    Write(json);
    Emit(yaml_document_end_event_initialize, 1);
    yaml_emitter_flush(&emitter_);
    return text_;
  }

 private:
  void Emit(auto initialize, auto... arguments) {
    yaml_event_t event{};
    if (initialize(&event, arguments...) != 0) yaml_emitter_emit(&emitter_, &event);
  }

  void WriteScalar(std::string text, yaml_scalar_style_t style) {
    Emit(yaml_scalar_event_initialize, nullptr, nullptr,
         reinterpret_cast<yaml_char_t*>(text.data()), static_cast<int>(text.size()), 1, 1, style);
  }

  void WriteText(const std::string& text) {
    WriteScalar(text, NeedsQuotes(text)                      ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                      : text.find('\n') != std::string::npos ? YAML_LITERAL_SCALAR_STYLE
                                                             : YAML_ANY_SCALAR_STYLE);
  }

  void Write(const Json& json) {
    if (json.is_string()) {
      WriteText(json.get<std::string>());
    } else if (json.is_array()) {
      Emit(yaml_sequence_start_event_initialize, nullptr, nullptr, 1, YAML_BLOCK_SEQUENCE_STYLE);
      for (const Json& item : json) Write(item);
      Emit(yaml_sequence_end_event_initialize);
    } else if (json.is_object()) {
      std::vector<std::pair<ptrdiff_t, std::string>> keys;
      for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
        keys.emplace_back(std::ranges::find(leading_, key) - leading_.begin(), key);
      }
      std::ranges::sort(keys);
      Emit(yaml_mapping_start_event_initialize, nullptr, nullptr, 1, YAML_BLOCK_MAPPING_STYLE);
      for (const auto& [rank, key] : keys) {
        WriteText(key);
        Write(json[key]);
      }
      Emit(yaml_mapping_end_event_initialize);
    } else {
      WriteScalar(json.dump(), YAML_PLAIN_SCALAR_STYLE);
    }
  }

  std::span<const std::string_view> leading_;
  yaml_emitter_t emitter_{};
  std::string text_;
};

}  // namespace

const Place& Place::Find(std::string_view path) const {
  if (path.starts_with('.')) path.remove_prefix(1);
  // A key may have dots of its own, so the longest that matches is the one.
  const Place* next = nullptr;
  for (const Place& child : children) {
    if (!path.starts_with(child.step)) continue;
    const std::string_view rest = path.substr(child.step.size());
    if (!rest.empty() && !rest.starts_with('.') && !rest.starts_with('[')) continue;
    if (next == nullptr || child.step.size() > next->step.size()) next = &child;
  }
  return next == nullptr ? *this : next->Find(path.substr(next->step.size()));
}

Result<std::vector<Json>> ParseYaml(std::string_view text, std::vector<Place>* places) {
  return Reader(text).ReadDocuments(places);
}

std::string WriteYaml(const Json& json, std::span<const std::string_view> leading) {
  return Writer(leading).WriteDocument(json);
}

}  // namespace weir
