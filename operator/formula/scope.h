#pragma once

#include <string>
#include <vector>

#include "operator/formula/lexer.h"
#include "operator/formula/program.h"

namespace weir::formula {

// What each variable's name means at the point that the parser has reached. No assignment is
// conditional, so a name that is unknown here would be unknown in every run.
class Scope {
 public:
  Checked<Expression::Form> Read(const Token& name);
  Checked<Statement::Destination> Assign(const Token& name);

  // `$TargetDedicatedNode = 1` would quietly make a variable and size nothing. This refuses a
  // variable that is never read and is nearly the name of a setting that is never assigned.
  Checked<> CheckForMisspeltSettings() const;

  std::vector<std::string> VariableNames() const;

 private:
  struct Declared {
    std::string name;
    Position position;
    bool read = false;
  };

  std::vector<Declared> variables_;
  std::vector<Setting> assigned_;
};

}  // namespace weir::formula
