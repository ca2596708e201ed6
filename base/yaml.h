#pragma once

#include <string_view>
#include <vector>

#include "base/json.h"

namespace weir {

// Each document of a YAML text as the JSON that kubectl would make of it, with aliases and merge
// keys expanded. It stops as soon as the nesting passes kMaxNesting or the aliases have added
// kMaxInputBytes. The error gives the line and never quotes the text, which may hold credentials.
Result<std::vector<Json>> ParseYaml(std::string_view text);

}  // namespace weir
