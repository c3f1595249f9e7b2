#include "server/io/sbml/text.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/engine/expr/text.h"

namespace malkus::sbml {
namespace {

using expr::Binding;

std::string AtLeast(Binding binding, Text x) {
  return x.binding < binding ? expr::Cat("(", x.code, ")") : std::move(x.code);
}

}  // namespace

Text Literal(double number) {
  if (std::isnan(number)) return {"0/0", Binding::kProduct};
  if (std::isinf(number)) return {number > 0 ? "1/0" : "-1/0", Binding::kProduct};
  return {expr::NumberText(number), std::signbit(number) ? Binding::kSign : Binding::kAtom};
}

Text Infix(Text left, std::string_view op, Text right) {
  const Binding binding = std::ranges::find(expr::kInfixes, op, &expr::Infix::text)->binding;
  const bool chains = binding != Binding::kComparison && binding != Binding::kPower;
  const char* const space = binding < Binding::kProduct ? " " : "";
  std::string code = AtLeast(chains ? binding : expr::Tighter(binding), std::move(left));
  code += expr::Cat(space, op, space, AtLeast(expr::Tighter(binding), std::move(right)));
  return {std::move(code), binding};
}

// The sign of a product goes to its first factor, which changes no value.
Text Negated(Text x) {
  const Binding binding = x.binding == Binding::kProduct ? x.binding : Binding::kSign;
  return {"-" + AtLeast(x.code.starts_with('-') ? Binding::kAtom : Binding::kProduct, x), binding};
}

Text Not(Text x) { return {"not " + AtLeast(Binding::kSum, std::move(x)), Binding::kNot}; }

Text Call(std::string_view function, const std::vector<Text>& arguments) {
  std::string code = expr::Cat(function, "(");
  for (const Text& each : arguments)
    code += expr::Cat(&each == arguments.data() ? "" : ", ", each.code);
  return {code + ")"};
}

Text Plus(Text a, Text b) {
  if (a == "0") return b;
  return b == "0" ? std::move(a) : Infix(std::move(a), "+", std::move(b));
}

Text Minus(Text a, Text b) {
  if (b == "0") return a;
  return a == "0" ? Negated(std::move(b)) : Infix(std::move(a), "-", std::move(b));
}

Text Times(Text a, Text b) {
  if (a == "1" || b == "0") return b;
  return b == "1" || a == "0" ? std::move(a) : Infix(std::move(a), "*", std::move(b));
}

Text Over(Text a, Text b) {
  return a == "0" || b == "1" ? std::move(a) : Infix(std::move(a), "/", std::move(b));
}

}  // namespace malkus::sbml
