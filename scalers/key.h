#pragma once

#include <string_view>
#include <vector>

namespace weir::scalers {

enum class Kind {
  kText,
  kInteger,
  kNumber,
  kBool,
  kDuration,  // "30s", or a bare number of milliseconds
  kList,      // "a, b"
  kMap,       // "k=v, k=v"
};

// One setting of a trigger. Parsing, validation and docs/triggers.md all follow from these.
struct Key {
  std::string_view name;
  std::vector<std::string_view> aliases;
  Kind kind = Kind::kText;
  // Where to look, in order: M is metadata, A an authentication parameter, and E the variable
  // that the metadata's `<name>FromEnv` names. Each key has KEDA's order.
  std::string_view from = "M";
  std::string_view fallback;  // the default, as a user would write it
  bool required = false;
  bool positive = false;                  // for numbers
  std::vector<std::string_view> allowed;  // in any case; of a list, for each item
  // A key of KEDA's that Weir refuses unless it has its default. `help` then says what to do.
  bool unsupported = false;
  std::string_view help;  // one sentence
};

using Keys = std::vector<Key>;

// Joins a trigger's own keys to those that it shares with others.
inline Keys operator+(Keys keys, const Keys& more) {
  keys.insert(keys.end(), more.begin(), more.end());
  return keys;
}

}  // namespace weir::scalers
