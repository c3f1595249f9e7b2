#include "server/io/sbml/operators.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/numbers.h"
#include "server/engine/expr/text.h"

namespace malkus::sbml {
namespace {

struct Spelling {
  ASTNodeType_t type;
  std::string_view name;
  // For a function that the language lacks: its formula. For an operator: its value without
  // operands.
  std::string_view formula;
};

constexpr auto kFunctionsOfOne = std::to_array<Spelling>({
    {AST_FUNCTION_ABS, "abs"},
    {AST_FUNCTION_ARCCOS, "acos"},
    {AST_FUNCTION_ARCCOSH, "acosh"},
    {AST_FUNCTION_ARCCOT, "acot", "atan(1/x)"},
    {AST_FUNCTION_ARCCOTH, "acoth", "atanh(1/x)"},
    {AST_FUNCTION_ARCCSC, "acsc", "asin(1/x)"},
    {AST_FUNCTION_ARCCSCH, "acsch", "asinh(1/x)"},
    {AST_FUNCTION_ARCSEC, "asec", "acos(1/x)"},
    {AST_FUNCTION_ARCSECH, "asech", "acosh(1/x)"},
    {AST_FUNCTION_ARCSIN, "asin"},
    {AST_FUNCTION_ARCSINH, "asinh"},
    {AST_FUNCTION_ARCTAN, "atan"},
    {AST_FUNCTION_ARCTANH, "atanh"},
    {AST_FUNCTION_CEILING, "ceil"},
    {AST_FUNCTION_COS, "cos"},
    {AST_FUNCTION_COSH, "cosh"},
    {AST_FUNCTION_COT, "cot"},
    {AST_FUNCTION_COTH, "coth", "1/tanh(x)"},
    {AST_FUNCTION_CSC, "csc"},
    {AST_FUNCTION_CSCH, "csch", "1/sinh(x)"},
    {AST_FUNCTION_EXP, "exp"},
    {AST_FUNCTION_FLOOR, "floor"},
    {AST_FUNCTION_LN, "log"},
    {AST_FUNCTION_SEC, "sec"},
    {AST_FUNCTION_SECH, "sech", "1/cosh(x)"},
    {AST_FUNCTION_SIN, "sin"},
    {AST_FUNCTION_SINH, "sinh"},
    {AST_FUNCTION_TAN, "tan"},
    {AST_FUNCTION_TANH, "tanh"},
});

// MathML's quotient rounds towards zero, so its remainder has the sign of x.
constexpr auto kFunctionsOfTwo = std::to_array<Spelling>({
    {AST_FUNCTION_QUOTIENT, "quotient", "if(x/y < 0, ceil(x/y), floor(x/y))"},
    {AST_FUNCTION_REM, "rem", "if(x < 0, -mod(-x, abs(y)), mod(x, abs(y)))"},
});

constexpr auto kOperatorsOfTwo = std::to_array<Spelling>(
    {{AST_DIVIDE, "/"}, {AST_POWER, "**"}, {AST_FUNCTION_POWER, "**"}, {AST_RELATIONAL_NEQ, "!="}});

constexpr auto kOperatorsOfAny = std::to_array<Spelling>({{AST_PLUS, "+", "0"},
                                                          {AST_TIMES, "*", "1"},
                                                          {AST_LOGICAL_AND, "and", "true"},
                                                          {AST_LOGICAL_OR, "or", "false"},
                                                          {AST_LOGICAL_XOR, "!=", "false"}});

constexpr auto kRelations = std::to_array<Spelling>({{AST_RELATIONAL_EQ, "=="},
                                                     {AST_RELATIONAL_GEQ, ">="},
                                                     {AST_RELATIONAL_GT, ">"},
                                                     {AST_RELATIONAL_LEQ, "<="},
                                                     {AST_RELATIONAL_LT, "<"}});

// SBML level 3 fixes Avogadro's number at the value of 2006.
constexpr auto kConstants = std::to_array<Spelling>({{AST_CONSTANT_E, "exp(1)"},
                                                     {AST_CONSTANT_FALSE, "false"},
                                                     {AST_CONSTANT_PI, "pi"},
                                                     {AST_CONSTANT_TRUE, "true"},
                                                     {AST_NAME_AVOGADRO, "6.02214179e23"}});

const Spelling* SpellingOf(const ASTNode& node, const auto& table) {
  const auto found = std::ranges::find(table, node.getType(), &Spelling::type);
  return found == table.end() ? nullptr : &*found;
}

std::string Called(const ASTNode& node) {
  const char* const name = node.isOperator() ? node.getOperatorName() : node.getName();
  return name == nullptr ? "this operator" : expr::Quoted(name);
}

Text AsCondition(Text x) {
  return x.binding <= expr::Binding::kComparison ? std::move(x) : Infix(std::move(x), "!=", {"0"});
}

Text NumberIn(const ASTNode& node) {
  if (node.getType() == AST_INTEGER) return Literal(static_cast<double>(node.getInteger()));
  if (node.getType() == AST_RATIONAL) {
    return Infix(Literal(static_cast<double>(node.getNumerator())), "/",
                 Literal(static_cast<double>(node.getDenominator())));
  }
  // libSBML multiplies by the power of ten, which rounds twice.
  double number = 0;
  const bool is_decimal =
      node.getType() == AST_REAL_E &&
      absl::SimpleAtod(expr::Cat(node.getMantissa(), "e", node.getExponent()), &number);
  return Literal(is_decimal ? number : node.getReal());
}

Text Folded(const ASTNode& node, const Spelling& spelling, const Operators::Operand& operand) {
  const unsigned count = node.getNumChildren();
  const bool needs_truth = node.getType() == AST_LOGICAL_XOR || (node.isLogical() && count == 1);
  Text result{std::string(spelling.formula)};
  for (unsigned i = 0; i < count; ++i) {
    Text next = needs_truth ? AsCondition(operand(i)) : operand(i);
    result = i == 0 ? std::move(next) : Infix(std::move(result), spelling.name, std::move(next));
  }
  return result;
}

// a < b < c
Text Chained(const ASTNode& node, const Spelling& spelling, const Operators::Operand& operand) {
  if (node.getNumChildren() < 2) CheckOperands(node, 2);
  Text result = Infix(operand(0), spelling.name, operand(1));
  for (unsigned i = 2; i < node.getNumChildren(); ++i)
    result = Infix(std::move(result), "and", Infix(operand(i - 1), spelling.name, operand(i)));
  return result;
}

// The operands are a value and a condition for each piece, and perhaps a last value.
Text Piecewise(unsigned count, const Operators::Operand& operand) {
  if (count < 2) return count == 0 ? Literal(NAN) : operand(0);
  if (count == 3) return Call("if", {operand(1), operand(0), operand(2)});
  std::vector<Text> pieces;
  for (unsigned i = 0; i < count; i += 2)
    pieces.push_back(Call("", {operand(i), i + 1 < count ? operand(i + 1) : Text{"true"}}));
  return Call("Piecewise", pieces);
}

}  // namespace

void CheckOperands(const ASTNode& node, unsigned count) {
  if (node.getNumChildren() == count) return;
  throw Refusal{expr::Cat(Called(node), " takes ", expr::Counted(count, "operand"), ", not ",
                          node.getNumChildren())};
}

Text Operators::Write(const ASTNode& node, const Operand& operand) {
  if (node.isNumber()) return NumberIn(node);
  if (const Spelling* found = SpellingOf(node, kConstants)) return {std::string(found->name)};
  if (const Spelling* found = SpellingOf(node, kOperatorsOfAny))
    return Folded(node, *found, operand);
  if (const Spelling* found = SpellingOf(node, kRelations)) return Chained(node, *found, operand);
  if (const Spelling* found = SpellingOf(node, kOperatorsOfTwo)) {
    CheckOperands(node, 2);
    return Infix(operand(0), found->name, operand(1));
  }
  if (const Spelling* found = SpellingOf(node, kFunctionsOfOne)) {
    CheckOperands(node, 1);
    if (found->formula.empty()) return Call(found->name, {operand(0)});
    return Call(Defined(found->name, "x", found->formula), {operand(0)});
  }
  if (const Spelling* found = SpellingOf(node, kFunctionsOfTwo)) {
    CheckOperands(node, 2);
    return Call(Defined(found->name, "xy", found->formula), {operand(0), operand(1)});
  }
  return WriteSpecial(node, operand);
}

Text Operators::WriteSpecial(const ASTNode& node, const Operand& operand) {
  const unsigned count = node.getNumChildren();
  switch (node.getType()) {
    case AST_MINUS:
      if (count == 1) return Negated(operand(0));
      CheckOperands(node, 2);
      return Infix(operand(0), "-", operand(1));
    case AST_LOGICAL_NOT:
      CheckOperands(node, 1);
      return Not(operand(0));
    case AST_LOGICAL_IMPLIES:
      CheckOperands(node, 2);
      return Infix(Not(operand(0)), "or", operand(1));
    case AST_FUNCTION_FACTORIAL:
      CheckOperands(node, 1);
      return Call(Factorial(), {operand(0)});
    case AST_FUNCTION_PIECEWISE:
      return Piecewise(count, operand);
    case AST_FUNCTION_LOG:
    case AST_FUNCTION_ROOT: {
      // The base or the degree comes first, if it is given.
      if (count != 2) CheckOperands(node, 1);
      const bool is_log = node.getType() == AST_FUNCTION_LOG;
      const Text usual{is_log ? "10" : "2"};
      const Text first = count == 2 ? operand(0) : usual;
      if (first == usual.code) return Call(is_log ? "log10" : "sqrt", {operand(count - 1)});
      return Call(is_log ? "log" : "root", {operand(1), first});
    }
    case AST_FUNCTION_MAX:
    case AST_FUNCTION_MIN: {
      if (count == 0) CheckOperands(node, 1);
      std::vector<Text> operands;
      for (unsigned i = 0; i < count; ++i) operands.push_back(operand(i));
      return count == 1 ? operands[0]
                        : Call(node.getType() == AST_FUNCTION_MAX ? "max" : "min", operands);
    }
    default:
      throw Refusal{Called(node) + " is not supported in a formula"};
  }
}

// Each letter of `arguments` is one.
const std::string& Operators::Defined(std::string_view name, std::string_view arguments,
                                      std::string_view body) {
  std::string& own = names_[name];
  if (!own.empty()) return own;
  v1::Function& function = *model_.add_functions();
  function.set_name(own = symbols_.NewName(std::string(name)));
  for (const char letter : arguments) function.add_arguments(std::string(1, letter));
  function.set_expression(std::string(body));
  return own;
}

// The table's steps lie between the whole numbers, so that no argument rests on one.
const std::string& Operators::Factorial() {
  if (const auto known = names_.find("factorial"); known != names_.end()) return known->second;
  v1::Table& table = *model_.add_tables();
  table.set_name(symbols_.NewName("factorials"));
  table.set_interpolate(v1::INTERPOLATION_HOLD);
  for (double n = 0, product = 1; std::isfinite(product); product *= ++n) {
    table.add_x(n - 0.5);
    table.add_y(product);
  }
  return Defined("factorial", "x",
                 expr::Cat("if(x < ", table.x_size(), ", ", table.name(), "(floor(x)), 1/0)"));
}

}  // namespace malkus::sbml
