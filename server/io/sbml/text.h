#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/engine/expr/syntax/operators.h"

namespace malkus::sbml {

// An expression of the model language. Operators put brackets around it only where it needs them.
struct Text {
  std::string code;
  expr::Binding binding = expr::Binding::kAtom;

  bool operator==(std::string_view other) const { return code == other; }
};

Text Literal(double number);
// `op` is one of the language's infix operators.
Text Infix(Text left, std::string_view op, Text right);
Text Negated(Text x);
Text Not(Text x);
Text Call(std::string_view function, const std::vector<Text>& arguments);

// These leave out what is plainly 0 or 1.
Text Plus(Text a, Text b);
Text Minus(Text a, Text b);
Text Times(Text a, Text b);
Text Over(Text a, Text b);

}  // namespace malkus::sbml
