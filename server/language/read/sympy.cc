#include "server/language/read/sympy.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "server/engine/expr/text.h"

namespace malkus::language {
namespace {

using TermKind = expr::Term::Kind;

constexpr auto kSympyConstants = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"E", "exp(1)"},
    // The solver cannot follow a switch at infinity, and no state comes near this.
    {"oo", "1e300"},
    {"Infinity", "1e300"},  // As Python writes it in JSON.
    {"EulerGamma", "0.5772156649015329"},
    {"GoldenRatio", "1.618033988749895"},
    {"Catalan", "0.915965594177219"},
});

struct SympyDefinition {
  std::string_view name;
  std::string_view arguments;  // A letter for each.
  std::string_view expression;
};

constexpr auto kSympyFunctions = std::to_array<SympyDefinition>({
    {"ln", "x", "log(x)"},
    {"log2", "x", "log(x, 2)"},
    {"pow", "xy", "x**y"},
    {"cbrt", "x", "root(x, 3)"},
    {"Rational", "xy", "x/y"},
    {"frac", "x", "mod(x, 1)"},
    {"erfc", "x", "1 - erf(x)"},
    {"sinc", "x", "if(x == 0, 1, sin(x)/x)"},
    {"coth", "x", "1/tanh(x)"},
    {"sech", "x", "1/cosh(x)"},
    {"csch", "x", "1/sinh(x)"},
    {"acot", "x", "if(x == 0, pi/2, atan(1/x))"},
    {"asec", "x", "acos(1/x)"},
    {"acsc", "x", "asin(1/x)"},
    {"acoth", "x", "atanh(1/x)"},
    {"asech", "x", "acosh(1/x)"},
    {"acsch", "x", "asinh(1/x)"},
    // SymPy takes symbols for complex, and turns Abs(exp(x)) into exp(re(x)).
    {"re", "x", "x"},
    {"im", "x", "0*x"},
    {"conjugate", "x", "x"},
    // psymple looks up in NumPy what SymPy does not know.
    {"arcsin", "x", "asin(x)"},
    {"arccos", "x", "acos(x)"},
    {"arctan", "x", "atan(x)"},
    {"arctan2", "yx", "atan2(y, x)"},
    {"minimum", "xy", "min(x, y)"},
    {"maximum", "xy", "max(x, y)"},
    {"clip", "xab", "clamp(x, a, b)"},
    {"where", "cab", "if(c, a, b)"},
});

struct SympyOperand {
  bool condition = false;
  bool symbolic = false;  // It holds a name.
  bool literal = false;   // It is a number, with or without a sign.
};

bool GivesCondition(const expr::Syntax& syntax, const expr::Term& term) {
  if (term.kind != TermKind::kCall) {
    return term.kind == TermKind::kTruth || term.kind == TermKind::kNot ||
           term.kind >= TermKind::kLess;
  }
  const std::string& name = syntax.functions[term.symbol].name;
  return name == "Eq" || name == "Ne" || name == "ITE";
}

std::optional<expr::Fault> TranslateOperators(std::string_view text, expr::Syntax& syntax,
                                              bool& changed) {
  std::vector<SympyOperand> stack;
  for (expr::Term& term : syntax.terms) {
    const std::span x = std::span(stack).last(term.count);
    if (term.kind == TermKind::kEqual || term.kind == TermKind::kNotEqual) {
      return expr::Fault{term.offset,
                         "psymple settles == and != once, by how the two sides are written; to "
                         "compare their values, write Eq(a, b) or Ne(a, b)"};
    }
    if (term.kind == TermKind::kPower && text[term.offset] == '^') {
      if (x[0].condition && x[1].condition) {
        term.kind = TermKind::kNotEqual;
        changed = true;
      } else if (!x[0].symbolic || !x[1].literal) {  // SymPy has no other reading of x^2.
        return expr::Fault{term.offset,
                           "psymple reads ^ as exclusive or, which makes 10^3 equal to 9; write ** "
                           "for a power"};
      }
    }
    const SympyOperand result = {
        GivesCondition(syntax, term),
        term.kind == TermKind::kName || std::ranges::any_of(x, &SympyOperand::symbolic),
        term.kind == TermKind::kNumber || (term.kind == TermKind::kNegate && x[0].literal)};
    stack.resize(stack.size() - term.count);
    stack.push_back(result);
  }
  return std::nullopt;
}

}  // namespace

std::optional<expr::Fault> TranslateSympy(std::string_view text, expr::Syntax& syntax,
                                          bool& changed) {
  for (auto& [name, offset] : syntax.names) {
    if (name == "I") {
      return expr::Fault{offset,
                         "psymple reads I as the imaginary unit; give the port another name"};
    }
    if (name == "zoo" || name == "nan" || name == "NaN")
      return expr::Fault{offset, expr::Cat("psymple reads ", name, " as no real number")};
    for (const auto& [constant, spelling] : kSympyConstants) {
      if (name != constant) continue;
      name = spelling;
      changed = true;
    }
  }
  return TranslateOperators(text, syntax, changed);
}

std::optional<v1::Function> SympyFunction(std::string_view name) {
  const auto* found = std::ranges::find(kSympyFunctions, name, &SympyDefinition::name);
  if (found == kSympyFunctions.end()) return std::nullopt;
  v1::Function function;
  function.set_name(std::string(name));
  for (const char letter : found->arguments) function.add_arguments(std::string(1, letter));
  function.set_expression(std::string(found->expression));
  return function;
}

}  // namespace malkus::language
