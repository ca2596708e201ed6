#pragma once

// What the API server would say to an object's shape, from the schemas that are compiled in.

#include <string>
#include <vector>

#include "base/json.h"
#include "operator/check/finding.h"

namespace weir::check {

// One of crds/*.yaml.
struct Definition {
  std::string kind;
  std::string plural;
  bool namespaced = false;
  JsonView schema;
};

const std::vector<Definition>& Definitions();
// Null for a kind that is not Weir's.
const Definition* FindDefinition(std::string_view kind);

// Everything but the status, which the server ignores.
Findings ValidateObject(const Definition& definition, JsonView object);

// The names and types in a batch/v1 JobSpec, which is at `path`.
Findings ValidateJobSpec(JsonView spec, const std::string& path);

// "; did you mean X?", or nothing if no name is close.
std::string Suggest(std::string_view word, const std::vector<std::string>& names);

}  // namespace weir::check
