// The part of GJSON's paths that leads to one number, for JSON, YAML and XML.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/yaml.h"
#include "scalers/http/xml.h"
#include "scalers/metrics_api/location.h"

namespace weir::scalers::metrics_api {
namespace {

constexpr size_t kMaxSteps = kMaxNesting;
constexpr auto kNowhere = std::string_view::npos;

// `state=="ready"`, which an item of a list passes or fails.
struct Test {
  std::vector<std::string> keys;  // none for the item itself
  std::string comparison;         // empty if the value only has to be there
  std::string operand;
};

struct Step {
  enum class Kind { kKey, kCount, kFirstMatch, kEveryMatch };

  Kind kind = Kind::kKey;
  std::string text;  // the key or index, or else the step as written
  Test test;
};

using Path = std::vector<Step>;

// The first of `marks` that is not escaped, quoted or inside a query.
size_t FindMark(std::string_view text, std::string_view marks) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (quoted || text[i] == '"') {
      quoted = quoted != (text[i] == '"');
    } else if (text[i] == '(' || text[i] == ')') {
      depth += text[i] == '(' ? 1 : -1;
    } else if (depth <= 0 && marks.find(text[i]) != kNowhere) {
      return i;
    }
  }
  return kNowhere;
}

std::vector<std::string_view> SplitSteps(std::string_view text) {
  std::vector<std::string_view> steps;
  for (size_t end = 0; end != kNowhere; text.remove_prefix(end + 1)) {
    end = FindMark(text, ".|");
    steps.push_back(text.substr(0, end));
  }
  return steps;
}

Result<std::string> ParseKey(std::string_view text) {
  if (text.empty()) return Fail("has an empty step; write it as in queues.0.length");
  if (FindMark(text, "*?[]{}%") != kNowhere || text.starts_with('#')) {
    return Fail(
        "has a step that is not supported: use keys, indexes as in queues.0.length, # and "
        "#(key==\"value\"), and put \\ before a mark that is part of a key");
  }
  std::string key;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 1 < text.size()) ++i;
    key += text[i];
  }
  return key;
}

Result<Test> ParseTest(std::string_view text) {
  Test test;
  const size_t mark = FindMark(text, "=!<>");
  if (const std::string_view subject = Trim(text.substr(0, mark)); !subject.empty()) {
    for (const std::string_view step : SplitSteps(subject)) {
      WEIR_TRY(std::string key, ParseKey(step));
      test.keys.push_back(std::move(key));
    }
  }
  if (mark == kNowhere) return test;
  text.remove_prefix(mark);
  test.comparison = text.substr(0, text.find_first_not_of("=!<>%~"));
  constexpr auto kKnown = std::to_array<std::string_view>({"=", "==", "!=", "<", "<=", ">", ">="});
  if (std::ranges::find(kKnown, test.comparison) == kKnown.end()) {
    return Fail("has a query that does not compare with ==, !=, <, <=, > or >=");
  }
  test.operand = Trim(text.substr(test.comparison.size()));
  if (test.operand.starts_with('"')) {
    const Result<Json> unquoted = ParseJson(test.operand);
    if (!unquoted) return Fail("has a query whose value is not one quoted string");
    test.operand = JsonView(*unquoted).String();
  }
  return test;
}

Result<Step> ParseStep(std::string_view text) {
  if (text == "#") return Step{Step::Kind::kCount, "#"};
  const bool every = text.ends_with(")#");
  if (text.starts_with("#(") && (every || text.ends_with(')'))) {
    WEIR_TRY(Test test, ParseTest(text.substr(2, text.size() - (every ? 4 : 3))));
    return Step{every ? Step::Kind::kEveryMatch : Step::Kind::kFirstMatch, std::string(text),
                std::move(test)};
  }
  WEIR_TRY(std::string key, ParseKey(text));
  return Step{.text = std::move(key)};
}

Result<Path> ParseSteps(std::string_view location) {
  Path path;
  for (const std::string_view text : SplitSteps(location)) {
    if (path.size() == kMaxSteps) return Fail("has more than {} steps", kMaxSteps);
    WEIR_TRY(Step step, ParseStep(text));
    path.push_back(std::move(step));
  }
  for (size_t i = 0; i < path.size(); ++i) {
    const bool counted = i + 1 < path.size() && path[i + 1].kind == Step::Kind::kCount;
    if ((path[i].kind == Step::Kind::kCount && i + 1 < path.size()) ||
        (path[i].kind == Step::Kind::kEveryMatch && !counted)) {
      return Fail("gives a list, not a number: # must come last, and #(...)# needs |# after it");
    }
  }
  return path;
}

std::optional<size_t> Index(std::string_view key, size_t size) {
  const std::optional<int64_t> index = ParseInteger(key);
  if (!index || *index < 0 || std::cmp_greater_equal(*index, size)) return std::nullopt;
  return *index;
}

JsonView Child(JsonView parent, std::string_view key) {
  if (!parent || !parent.get()->is_array()) return parent[key];
  const std::optional<size_t> index = Index(key, parent.get()->size());
  return index ? JsonView((*parent.get())[*index]) : JsonView();
}

bool Passes(JsonView item, const Test& test) {
  for (const std::string& key : test.keys) item = Child(item, key);
  if (test.comparison.empty()) return static_cast<bool>(item);
  const std::optional<std::string> text = item.Scalar();
  if (!text) return false;
  const std::optional<double> operand = item.Number() ? ParseAmount(test.operand) : std::nullopt;
  const std::partial_ordering order =
      operand ? *item.Number() <=> *operand : *text <=> test.operand;
  if (test.comparison == "!=") return std::is_neq(order);
  return test.comparison.find(std::is_lt(order) ? '<' : std::is_gt(order) ? '>' : '=') != kNowhere;
}

tl::unexpected<Error> Missing(const Step& step) {
  return Fail("the reply has nothing at the step \"{}\" of valueLocation", Truncate(step.text, 80));
}

Result<double> NumberIn(std::string_view text) {
  if (const std::optional<double> amount = ParseAmount(text)) return *amount;
  return Fail("valueLocation leads to something that is not a number or a quantity such as 500m");
}

Result<double> FindInTree(JsonView node, const Path& path) {
  for (const Step& step : path) {
    if (step.kind == Step::Kind::kKey) {
      node = Child(node, step.text);
    } else if (!node || !node.get()->is_array()) {
      return Fail("the step \"{}\" of valueLocation needs a list", Truncate(step.text, 80));
    } else {
      const Json& list = *node.get();
      const auto passes = [&](const Json& item) { return Passes(item, step.test); };
      if (step.kind == Step::Kind::kCount) return list.size();
      if (step.kind == Step::Kind::kEveryMatch) return std::ranges::count_if(list, passes);
      const auto match = std::ranges::find_if(list, passes);
      node = match == list.end() ? JsonView() : JsonView(*match);
    }
    if (!node) return Missing(step);
  }
  return node.Number() ? *node.Number() : NumberIn(node.String());
}

Result<double> FindInJson(std::string_view reply, const Path& path) {
  WEIR_TRY(const Json json,
           ParseJson(reply).map_error([](const Error& error) { return error.In("the reply"); }));
  return FindInTree(json, path);
}

Result<double> FindInYaml(std::string_view reply, const Path& path) {
  WEIR_TRY(const std::vector<Json> documents,
           ParseYaml(reply).map_error([](const Error& error) { return error.In("the reply"); }));
  return FindInTree(documents.empty() ? JsonView() : JsonView(documents.front()), path);
}

// Elements of one name are a list, whose first stands for it unless an index follows.
Result<double> FindInXml(std::string_view reply, const Path& path) {
  WEIR_TRY(const http::Xml document, http::Xml::Parse(reply).map_error(
                                         [](const Error& error) { return error.In("the reply"); }));
  std::vector<http::Xml> elements = {document};
  for (size_t i = 0; i < path.size(); ++i) {
    if (path[i].kind == Step::Kind::kCount) return elements.size();
    const std::optional<size_t> index = Index(path[i].text, elements.size());
    elements = index ? std::vector{elements[*index]} : elements.front().Children(path[i].text);
    // An empty list leaves no trace in XML. Its parent, at least, must be there.
    const bool counted = i > 0 && i + 1 < path.size() && path[i + 1].kind == Step::Kind::kCount;
    if (elements.empty() && !counted) return Missing(path[i]);
  }
  return NumberIn(elements.front().Text());
}

}  // namespace

Result<Finder> ParsePath(std::string_view format, std::string_view location) {
  WEIR_TRY(Path path, ParseSteps(location));
  const auto is_query = [](const Step& step) {
    return step.kind == Step::Kind::kFirstMatch || step.kind == Step::Kind::kEveryMatch;
  };
  if (format == "xml" && std::ranges::any_of(path, is_query)) {
    return Fail("has a query, which only json and yaml support");
  }
  const auto find = format == "json" ? FindInJson : format == "yaml" ? FindInYaml : FindInXml;
  return [find, path = std::move(path)](std::string_view reply) { return find(reply, path); };
}

std::optional<double> ParseAmount(std::string_view text) {
  constexpr auto kSuffixes = std::to_array<std::pair<std::string_view, double>>({{"", 1},
                                                                                 {"n", 1e-9},
                                                                                 {"u", 1e-6},
                                                                                 {"m", 1e-3},
                                                                                 {"k", 1e3},
                                                                                 {"M", 1e6},
                                                                                 {"G", 1e9},
                                                                                 {"T", 1e12},
                                                                                 {"P", 1e15},
                                                                                 {"E", 1e18},
                                                                                 {"Ki", 0x1p10},
                                                                                 {"Mi", 0x1p20},
                                                                                 {"Gi", 0x1p30},
                                                                                 {"Ti", 0x1p40},
                                                                                 {"Pi", 0x1p50},
                                                                                 {"Ei", 0x1p60}});
  text = Trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  for (const auto& [suffix, factor] : kSuffixes) {
    if (error != std::errc() || suffix != std::string_view(end, text.end())) continue;
    if (std::isfinite(number * factor)) return number * factor;
  }
  return std::nullopt;
}

}  // namespace weir::scalers::metrics_api
