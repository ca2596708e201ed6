#pragma once

#include <string_view>

namespace weir::placement {

// Numbers count as numbers: n2 is before n10. Only equal texts tie.
bool NaturallyBefore(std::string_view a, std::string_view b);

}  // namespace weir::placement
