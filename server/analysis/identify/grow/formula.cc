#include "server/analysis/identify/grow/formula.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace malkus::identify {
namespace {

struct ShapeRule {
  // X is the argument where it needs no brackets, and x where it does.
  std::string_view text;
  double (*at)(double x, double a, double b);
};

double Hill(double x, double a, double b) { return 1 / (1 + std::pow(x / a, b)); }

// In the order of Shape.
constexpr std::array<ShapeRule, 28> kShapeRules = {{
    {"sin($X)", [](double x, double, double) { return std::sin(x); }},
    {"cos($X)", [](double x, double, double) { return std::cos(x); }},
    {"sin(2*$x)", [](double x, double, double) { return std::sin(2 * x); }},
    {"cos(2*$x)", [](double x, double, double) { return std::cos(2 * x); }},
    {"tan($X)", [](double x, double, double) { return std::tan(x); }},
    {"1/tan($X)", [](double x, double, double) { return 1 / std::tan(x); }},
    {"sign($X)", [](double x, double, double) { return x == 0 ? 0 : std::copysign(1.0, x); }},
    {"abs($X)", [](double x, double, double) { return std::abs(x); }},
    {"sqrt($X)", [](double x, double, double) { return std::sqrt(x); }},
    {"log($X)", [](double x, double, double) { return std::log(x); }},
    {"1/$x", [](double x, double, double) { return 1 / x; }},
    {"exp(-$x)", [](double x, double, double) { return std::exp(-x); }},
    {"exp($X)", [](double x, double, double) { return std::exp(x); }},
    {"$x**$a", [](double x, double a, double) { return std::pow(x, a); }},
    {"exp($a*$x)", [](double x, double a, double) { return std::exp(a * x); }},
    {"exp(-$a/$x)", [](double x, double a, double) { return std::exp(-a / x); }},
    {"$x/($a + $x)", [](double x, double a, double) { return x / (a + x); }},
    {"1/($a + $x)", [](double x, double a, double) { return 1 / (a + x); }},
    {"$x**2/($a + $x**2)", [](double x, double a, double) { return x * x / (a + x * x); }},
    {"1/($a + $x**2)", [](double x, double a, double) { return 1 / (a + x * x); }},
    {"$x/($a + $x**2)", [](double x, double a, double) { return x / (a + x * x); }},
    {"tanh($a*$x)", [](double x, double a, double) { return std::tanh(a * x); }},
    {"sin($a*$x)", [](double x, double a, double) { return std::sin(a * x); }},
    {"cos($a*$x)", [](double x, double a, double) { return std::cos(a * x); }},
    {"sin($a*($x - $b))", [](double x, double a, double b) { return std::sin(a * (x - b)); }},
    {"$x**$b/($a**$b + $x**$b)", [](double x, double a, double b) { return Hill(x, a, -b); }},
    {"1/(1 + ($x/$a)**$b)", Hill},
    {"1/(1 + exp($a*($x - $b)))",
     [](double x, double a, double b) { return 1 / (1 + std::exp(a * (x - b))); }},
}};

const ShapeRule& RuleOf(Shape shape) { return kShapeRules[static_cast<std::size_t>(shape)]; }

std::string SixDigits(const Constant& constant) { return absl::StrFormat("%.6g", constant.value); }

std::string SpellAtom(const Atom& atom, std::span<const std::string> names,
                      const std::function<std::string(const Constant&)>& constant) {
  std::string argument = names[atom.variable];
  if (atom.subtracted >= 0) absl::StrAppend(&argument, " - ", names[atom.subtracted]);
  if (atom.clipped) argument = "max(" + argument + ", 0)";
  const bool bare = atom.subtracted < 0 || atom.clipped;
  std::array<std::string, 2> inner;
  for (int i = 0; i < ConstantCount(atom.shape); ++i) inner[i] = constant(atom.constants[i]);
  const std::string text = absl::StrReplaceAll(std::string(RuleOf(atom.shape).text),
                                               {{"$X", argument},
                                                {"$x", bare ? argument : "(" + argument + ")"},
                                                {"$a", inner[0]},
                                                {"$b", inner[1]}});
  return absl::StrReplaceAll(text, {{" - -", " + "}});
}

}  // namespace

int ConstantCount(Shape shape) {
  return shape >= Shape::kWave ? 2 : shape >= Shape::kPower ? 1 : 0;
}

bool Formula::IsLike(const Formula& other) const {
  return factors == other.factors &&
         std::ranges::equal(atoms, other.atoms, [](const Atom& a, const Atom& b) {
           return a.shape == b.shape && a.variable == b.variable && a.subtracted == b.subtracted;
         });
}

bool Formula::Reads(int variable) const {
  return std::ranges::binary_search(factors, variable) ||
         std::ranges::any_of(atoms, [&](const Atom& atom) {
           return atom.variable == variable || atom.subtracted == variable;
         });
}

int Formula::ConstantCount() const {
  int count = 0;
  for (const Atom& atom : atoms) count += identify::ConstantCount(atom.shape);
  return count;
}

bool Equation::Reads(int variable) const {
  return std::ranges::any_of(terms, [&](const Formula& term) { return term.Reads(variable); });
}

bool Equation::HasTermsOf(const Equation& other) const {
  return std::ranges::all_of(other.terms, [&](const Formula& wanted) {
    return std::ranges::any_of(terms, [&](const Formula& term) { return term.IsLike(wanted); });
  });
}

Columns ColumnsOf(std::span<const std::vector<double>> x) {
  Columns columns;
  for (const std::vector<double>& column : x) columns.push_back(column.data());
  return columns;
}

void Evaluate(const Formula& formula, const Columns& x, std::span<double> out) {
  std::ranges::fill(out, 1);
  for (const int v : formula.factors) {
    const double* factor = x[v];
#pragma omp simd
    for (std::size_t i = 0; i < out.size(); ++i) out[i] *= factor[i];
  }
  for (const Atom& atom : formula.atoms) {
    const auto at = RuleOf(atom.shape).at;
    for (std::size_t i = 0; i < out.size(); ++i) {
      const double argument =
          x[atom.variable][i] - (atom.subtracted < 0 ? 0 : x[atom.subtracted][i]);
      out[i] *= at(atom.clipped ? std::max(argument, 0.0) : argument, atom.constants[0].value,
                   atom.constants[1].value);
    }
  }
}

void Evaluate(const Equation& equation, const Columns& x, std::span<double> out) {
  std::ranges::fill(out, 0);
  std::vector<double> term(out.size());
  for (std::size_t k = 0; k < equation.terms.size(); ++k) {
    Evaluate(equation.terms[k], x, term);
    for (std::size_t i = 0; i < out.size(); ++i) out[i] += equation.coefficients[k] * term[i];
  }
}

std::string Spell(const Formula& formula, std::span<const std::string> names,
                  const std::function<std::string(const Constant&)>& constant) {
  std::string text;
  for (auto at = formula.factors.begin(); at != formula.factors.end();) {
    const auto power = std::count(at, formula.factors.end(), *at);
    absl::StrAppend(&text, text.empty() ? "" : "*", names[*at]);
    if (power > 1) absl::StrAppend(&text, "**", power);
    at += power;
  }
  for (const Atom& atom : formula.atoms) {
    const std::string factor = SpellAtom(atom, names, constant ? constant : SixDigits);
    text += text.empty() ? factor : factor.starts_with("1/") ? factor.substr(1) : "*" + factor;
  }
  return text.empty() ? "1" : text;
}

double Rounded(double constant) { return std::strtod(SixDigits({constant}).c_str(), nullptr); }

}  // namespace malkus::identify
