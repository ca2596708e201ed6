#include "operator/formula/fault.h"

namespace weir::formula {

std::string_view Name(Code code) {
  switch (code) {
    case Code::kSyntaxError:
      return "SyntaxError";
    case Code::kUnknownName:
      return "UnknownName";
    case Code::kLimitExceeded:
      return "LimitExceeded";
    case Code::kTypeMismatch:
      return "TypeMismatch";
    case Code::kInvalidValue:
      return "InvalidValue";
    case Code::kInsufficientSampleData:
      return "InsufficientSampleData";
  }
  return {};
}

tl::unexpected<Fault> FaultAt(Position position, Code code, std::string_view what) {
  return tl::unexpected<Fault>(
      {{fmt::format("Line {}, Col {}: {}", position.line, position.column, what)}, code, position});
}

}  // namespace weir::formula
