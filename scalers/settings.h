#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "scalers/hub.h"
#include "scalers/key.h"
#include "scalers/trigger_config.h"

namespace weir::scalers {

// A trigger's keys, each trimmed, parsed and checked. It refers to its TriggerConfig, and so lives
// only while the trigger is being opened: copy what you need.
class Settings {
 public:
  // What a check without credentials has to take on trust.
  struct Unseen {
    bool auth = false;
    bool env = false;
  };

  Settings(const Keys& keys, const TriggerConfig& config, Unseen unseen);

  // Never holds a value that came from an authentication object or a variable.
  const std::vector<Finding>& findings() const { return findings_; }
  const TriggerConfig& config() const { return config_; }

  // Whether the user gave the key, as opposed to its having a default.
  bool Has(std::string_view key) const { return Find(key).given; }

  // The value, else the default, else empty. Asking for a key that was not declared, or for
  // another kind than was declared, is a bug and aborts.
  const std::string& Text(std::string_view key) const { return Get<std::string>(key); }
  int64_t Integer(std::string_view key) const { return Get<int64_t>(key); }
  double Number(std::string_view key) const;  // also of an integer key
  bool Bool(std::string_view key) const { return Get<bool>(key); }
  Duration Period(std::string_view key) const { return Get<Duration>(key); }
  const std::vector<std::string>& List(std::string_view key) const {
    return Get<std::vector<std::string>>(key);
  }
  const StringMap& Map(std::string_view key) const { return Get<StringMap>(key); }

  // How long one read may take.
  Duration deadline() const { return Period("timeout"); }

  using Value = std::variant<std::string, int64_t, double, bool, Duration, std::vector<std::string>,
                             StringMap>;

 private:
  struct Entry {
    Value value;
    bool given = false;
  };

  void Parse(const Key& key, Unseen unseen);
  void WarnOfUnknownKeys(const Keys& keys);
  const Entry& Find(std::string_view key) const;
  template <class T>
  const T& Get(std::string_view key) const {
    return std::get<T>(Find(key).value);
  }

  const TriggerConfig& config_;
  std::map<std::string_view, Entry> entries_;
  std::vector<Finding> findings_;
};

// The candidate that `word` is most likely a misspelling of, or nothing if none is close.
std::string Nearest(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace weir::scalers
