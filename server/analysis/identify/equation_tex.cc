#include "server/analysis/identify/equation_tex.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "server/engine/expr/syntax/print.h"

namespace malkus::identify {
namespace {

std::string SizeTex(double coefficient) {
  std::string digits = absl::StrFormat("%#.4g", std::abs(coefficient));
  if (digits.ends_with('.')) digits.pop_back();
  const std::size_t e = digits.find('e');
  if (e == std::string::npos) return digits;
  return expr::Cat(digits.substr(0, e), " \\times 10^{", std::stoi(digits.substr(e + 1)), "}");
}

// What follows the coefficient.
std::string FactorTex(const std::string& term) {
  if (term == "1") return "";
  const auto parsed = expr::Parse(term);
  const auto* syntax = std::get_if<expr::Syntax>(&parsed);
  if (syntax == nullptr) return expr::Cat(" \\, \\text{(", expr::LatexEscape(term), ")}");
  const std::string tex = expr::ToLatex(*syntax);
  const expr::Term::Kind last = syntax->terms.back().kind;
  if (last >= expr::Term::Kind::kAdd || last == expr::Term::Kind::kNot || tex.starts_with('-'))
    return expr::Cat(" \\, \\left(", tex, "\\right)");
  return (absl::ascii_isdigit(tex[tex.find_first_not_of('{')]) ? " \\cdot " : " \\, ") + tex;
}

}  // namespace

std::string EquationTex(const v1::FittedEquation& equation, std::string_view time) {
  std::string sum;
  for (const v1::FittedTerm& term : equation.terms()) {
    sum += term.coefficient() < 0 ? (sum.empty() ? "-" : " - ") : (sum.empty() ? "" : " + ");
    sum += SizeTex(term.coefficient()) + FactorTex(term.name());
  }
  return expr::Cat(expr::LatexRate(expr::LatexName(equation.state()), time), " = ",
                   sum.empty() ? "0" : sum);
}

}  // namespace malkus::identify
