#pragma once

#include <string>

namespace weir::scalers {

// The part of docs/triggers.md that follows from the triggers' declarations.
std::string GenerateReference();

}  // namespace weir::scalers
