#pragma once

// A target gives any bytes to a parser, and aborts if what comes out breaks one of its promises.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <source_location>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.h"

namespace weir::fuzz {

// A tree is one YAML or JSON document, and is mutated value by value as well as byte by byte.
enum class Input { kBytes, kTree };

struct Target {
  std::string_view name;                // also that of its folder in seeds/
  bool (*run)(std::string_view input);  // says whether the parser accepted the input
  Input input = Input::kBytes;
};

std::vector<Target> BaseTargets();
std::vector<Target> ScalersTargets();
std::vector<Target> OperatorTargets();

inline std::vector<Target> AllTargets() {
  std::vector<Target> all;
  for (const auto& layer : {BaseTargets(), ScalersTargets(), OperatorTargets()}) {
    all.insert(all.end(), layer.begin(), layer.end());
  }
  return all;
}

// Null unless the input is one list or mapping.
std::shared_ptr<Json> ReadTree(std::string_view input);

template <bool (*kRun)(JsonView)>
Target TreeTarget(std::string_view name) {
  const auto run = [](std::string_view input) {
    const std::shared_ptr<Json> tree = ReadTree(input);
    return tree && kRun(*tree);
  };
  return {name, run, Input::kTree};
}

inline void Require(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: the property does not hold\n", where.file_name(), where.line());
  std::abort();
}

inline bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// A C library would ignore all that follows one.
inline bool HasNul(std::string_view text) { return text.find('\0') != std::string_view::npos; }

// What stands for a credential or a reply's content in the seeds. It is no host name or error code.
inline constexpr std::string_view kSecret = "hunter2!";

// Whether there is a value. An error must have a message.
template <class T>
bool Accepted(const Result<T>& result,
              std::source_location where = std::source_location::current()) {
  Require(result || !result.error().message.empty(), where);
  return result.has_value();
}

// The same, for a parser whose errors must not quote its input.
template <class T>
bool AcceptedDiscreetly(const Result<T>& result,
                        std::source_location where = std::source_location::current()) {
  Require(result || !Contains(result.error().message, kSecret), where);
  return Accepted(result, where);
}

// The first line and the rest, for a target that needs two texts.
inline std::pair<std::string_view, std::string_view> CutLine(std::string_view input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  return {line, input.substr(std::min(line.size() + 1, input.size()))};
}

// Gives `feed` the input in pieces of `size` bytes, as a network might.
void InChunks(std::string_view input, size_t size, auto feed) {
  for (size_t start = 0; start < input.size(); start += size) feed(input.substr(start, size));
}

}  // namespace weir::fuzz
