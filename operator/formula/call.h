#pragma once

#include <span>
#include <string_view>

#include "operator/formula/value.h"

namespace weir::formula {

// One call of a function or method, with its arguments evaluated and their number checked.
struct Call {
  template <class T>
  Checked<T> Argument(size_t index) const {
    if (const T* value = std::get_if<T>(&arguments[index])) return *value;
    return WrongType(index, TypeName(T()));
  }

  tl::unexpected<Fault> WrongType(size_t index, std::string_view wanted) const {
    return FailAt(position, Code::kTypeMismatch, "argument {} of {} must be {}, not {}", index + 1,
                  name, wanted, TypeName(arguments[index]));
  }

  Checked<double> Percentage(size_t index) const {
    WEIR_TRY(const double percent, Argument<double>(index));
    if (percent >= 0 && percent <= 100) return percent;
    return FailAt(position, Code::kInvalidValue, "{} needs a percentage from 0 to 100, not {:g}",
                  name, percent);
  }

  std::string_view name;
  Position position;  // of the opening parenthesis, as in Azure's messages
  std::span<const Value> arguments;
  Timestamp now;
};

struct Arity {
  size_t least = 0;
  size_t most = 0;
};

}  // namespace weir::formula
