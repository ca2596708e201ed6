#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weir::executions {

// A Job is named `<name, cut to fit>-<hash of the owner's UID>-<sequence>`. Whoever asks for the
// next one asks for the same name, so a replayed request or a second leader creates nothing new.
class Naming {
 public:
  Naming(std::string_view owner_name, std::string_view owner_uid);

  std::string Name(int64_t sequence) const;
  // Empty for a name that is not one of this owner's.
  std::optional<int64_t> Sequence(std::string_view job_name) const;

 private:
  std::string prefix_;
};

}  // namespace weir::executions
