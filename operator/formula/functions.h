#pragma once

#include <span>
#include <string_view>

#include "operator/formula/call.h"

namespace weir::formula {

struct Function {
  std::string_view name;
  Arity arity;
  Checked<Value> (*run)(const Call&);  // null for rand and stop, which the evaluator carries out
};

std::span<const Function> Functions();

}  // namespace weir::formula
