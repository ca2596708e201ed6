#pragma once

#include <vector>

#include "operator/convert/draft.h"

namespace weir::convert {

// A ScaledJob or an authentication object of keda.sh.
bool IsKedas(JsonView object);

// `all` is the whole input, in which it looks for what the object shares with others.
Draft ConvertKeda(JsonView object, const std::vector<Source>& all);

// What changes for every ScaledJob, and how to hand over.
Draft KedaHandover();

}  // namespace weir::convert
