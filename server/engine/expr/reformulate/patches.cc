#include "server/engine/expr/reformulate/patches.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "server/engine/expr/reformulate/laurent.h"
#include "server/engine/expr/rewrite.h"

namespace malkus::expr {
namespace {

constexpr std::size_t kMostCentres = 96;
// The first term that a polynomial leaves out, relative to its first.
constexpr double kTruncation = 1e-14;
// Within this share of its first term a polynomial is taken, if it is the whole series.
constexpr double kWindowOfPolynomial = 0.03;

// The formula as written loses digits as ε/distance**cancelled, so the more that cancels, the wider
// the window must be. With 1, 2 and 3 it is 0.01, 0.03 and 0.05, and the loss 1e-14, 1e-13 and
// 1e-12.
int TermsFor(int cancelled) { return 5 + 2 * std::max(cancelled, 1); }

// Lists places where a formula may be zero, outer subexpressions first. None is checked.
class ZeroFinder {
 public:
  ZeroFinder(const Excerpt& excerpt, Expr divisor, Expr f) {
    Solve(divisor, divisor.Literal(0));
    // With an unknown in two places, as in x**2 - 3*x + 2 or 1 - c*exp(c - 1), that fails. The
    // divisor may then be zero where some other difference or argument in the formula is.
    if (Repeats(excerpt, divisor)) {
      for (const NodeId id : NodesNeededBy(*f.graph, {&f.id, 1})) {
        const Expr part{f.graph, id};
        if (part.op() == Op::kAdd || part.op() == Op::kSubtract) Solve(part, f.Literal(0));
        if (IsSmoothFunction(part.op())) Solve(part.operand(0), f.Literal(0));
      }
    }
    std::ranges::stable_partition(centres,
                                  [](Centre c) { return Varies(c.variable) || Varies(c.value); });
  }

  std::vector<Centre> centres;

 private:
  static bool Repeats(const Excerpt& excerpt, Expr x) {
    NodeSet used;
    for (const NodeId id : NodesNeededBy(*x.graph, {&x.id, 1})) {
      for (const NodeId operand : x.graph->operands(id)) {
        if (!excerpt.IsNumber(operand) && !used.insert(operand).second) return true;
      }
    }
    return false;
  }

  static Expr Undone(Op inverse, Op op, Expr y) {
    return y.op() == op ? y.operand(0) : Call(inverse, y);
  }

  // x = (k + phase) period, for the nearest whole k.
  void SolveNearest(Expr x, double period, double phase) {
    Solve(x, period * (phase + Call(Op::kFloor, (0.5 - phase) + 1 / period * x)));
  }

  void SolvePower(Expr a, Expr b, Expr y) {
    if (y.IsZero()) return Solve(a, y);
    const std::optional<double> p = a.graph->AsConstant(b);
    const bool same_power = y.op() == Op::kPower && y.operand(1).id == b.id;
    const Expr root = same_power                      ? y.operand(0)
                      : a.graph->AsConstant(y) == 1.0 ? y
                                                      : Call(Op::kPower, y, 1.0 / b);
    Solve(a, root);
    if (p && std::fmod(*p, 2) == 0) Solve(a, -root);
    const Expr logarithm = Call(Op::kLog, y);
    if (!p) Solve(b, Over(logarithm, Call(Op::kLog, a)));
  }

  void Solve(Expr x, Expr y) {
    const auto is_known = [&](Centre c) { return c.variable.id == x.id && c.value.id == y.id; };
    if (IsLiteral(x) || centres.size() == kMostCentres || std::ranges::any_of(centres, is_known))
      return;
    centres.push_back({x, y});
    if (IsLeaf(x.op())) return;
    const Expr a = x.operand(0);
    const Expr b = x.operand(Arity(x.op()) - 1);
    constexpr double kPi = std::numbers::pi;
    switch (x.op()) {
      case Op::kNegate:
        return Solve(a, -y);
      case Op::kAdd:
        Solve(a, y - b);
        return Solve(b, y - a);
      case Op::kSubtract:
        Solve(a, y + b);
        return Solve(b, a - y);
      case Op::kMultiply:
        if (a.id == b.id) return SolvePower(a, a.Literal(2), y);
        Solve(a, Over(y, b));
        return Solve(b, Over(y, a));
      case Op::kDivide:
        Solve(a, y * b);
        if (!y.IsZero()) Solve(b, Over(a, y));
        return;
      case Op::kPower:
        return SolvePower(a, b, y);
      case Op::kSqrt:
        return Solve(a, y.op() == Op::kSqrt ? y.operand(0) : y * y);
      case Op::kExp:
        if (!y.IsZero()) Solve(a, Undone(Op::kLog, Op::kExp, y));
        return;
      case Op::kLog:
        return Solve(a, Undone(Op::kExp, Op::kLog, y));
      case Op::kLog10:
        return Solve(a, y.op() == Op::kLog10 ? y.operand(0) : Call(Op::kPower, y.Literal(10), y));
      case Op::kSin:
      case Op::kTan:
        SolveNearest(a, kPi, 0);
        break;
      case Op::kCos:
        SolveNearest(a, y.IsZero() ? kPi : 2 * kPi, y.IsZero() ? 0.5 : 0);
        break;
      default:
        break;
    }
    // Any other function is tried where its argument is zero.
    Solve(a, y.op() == x.op() ? y.operand(0) : y.Literal(0));
  }
};

Expr Horner(std::span<const Expr> coefficients, Expr x) {
  Expr sum = x.Literal(0);
  for (std::size_t k = coefficients.size(); k-- > 0;) sum = coefficients[k] + x * sum;
  return sum;
}

// The conditions under which the formulas are defined, each before the ones that rest on it.
std::vector<Expr> DomainOf(const Excerpt& excerpt, std::span<const Expr> formulas) {
  Graph& graph = *formulas[0].graph;
  const std::vector<NodeId> roots(formulas.begin(), formulas.end());
  std::vector<Expr> conditions;
  for (const NodeId id : NodesNeededBy(graph, roots, [&](NodeId n) { return excerpt.IsCopy(n); })) {
    const Expr x{&graph, id};
    if (excerpt.IsCopy(id) || IsLeaf(x.op())) continue;
    const Expr last = x.operand(Arity(x.op()) - 1);
    if (!MayBeUndefined(x.op(), graph.AsConstant(last))) continue;
    const Expr a = x.operand(0);
    const Expr zero = x.Literal(0);
    switch (x.op()) {
      case Op::kDivide:
        conditions.push_back(Call(Op::kNotEqual, last, zero));
        break;
      case Op::kAsin:
      case Op::kAcos:
      case Op::kAtanh:
        conditions.push_back(Call(Op::kLess, a * a, x.Literal(1)));
        break;
      default:
        const double edge = x.op() == Op::kAcosh ? 1 : x.op() == Op::kLog1p ? -1 : 0;
        conditions.push_back(Call(Op::kLess, x.Literal(edge), a));
    }
  }
  return conditions;
}

// Nothing if f has a pole at the centre, or no series, or is zero throughout as 0*(a/b) is.
std::optional<Patch> PatchFor(Excerpt& excerpt, LaurentSeries& series, Expr f, Centre centre,
                              Parameters parameters) {
  const int order = series.Order(f).value_or(-1);
  if (order < 0 || excerpt.SamplesOf(series.Coefficient(f, order), parameters).FirstDefined() < 0) {
    return std::nullopt;
  }
  if (series.cancelled() == 0) return std::nullopt;
  const int terms = TermsFor(series.cancelled());
  std::vector<Expr> c;
  for (int k = 0; k < std::max(order, series.Degree(f)) + terms; ++k) {
    c.push_back(series.Coefficient(f, k));
  }
  const std::vector<Expr> weights = series.SquaredDistance();
  if (!series.exists()) return std::nullopt;

  const Expr h = centre.variable - centre.value;
  // Many series are even, but for a term or so, and then take half the products.
  std::array<std::vector<Expr>, 2> by_parity;
  for (std::size_t k = 0; k < c.size(); ++k) by_parity[k % 2].push_back(c[k]);
  Patch patch{h, Horner(by_parity[0], h * h) + h * Horner(by_parity[1], h * h)};
  if (parameters == Parameters::kPresent) {
    for (const Expr each : series.vanished())
      patch.conditions.push_back(excerpt.StillVanishes(each));
  }
  const auto next =
      std::find_if(c.begin() + order + 1, c.end(), [](Expr x) { return !x.IsZero(); });
  if (next != c.end() && weights.empty()) {
    const Expr change =
        *next * Call(Op::kPower, h, h.Literal(static_cast<double>(next - c.begin() - order)));
    const Expr limit = kWindowOfPolynomial * c[order];
    patch.conditions.push_back(Call(Op::kLessEqual, change * change, limit * limit));
  } else if (next != c.end()) {
    // The term in h**j must be within width**j, for the first one left out to be width**terms.
    const double width = std::pow(kTruncation, 1.0 / terms);
    const Expr squared_distance = Horner(weights, 1 / (width * width) * (h * h));
    patch.conditions.push_back(Call(Op::kLess, squared_distance, h.Literal(1)));
  }
  if (patch.conditions.empty()) return patch;
  std::vector<Expr> formulas = patch.conditions;
  formulas.push_back(patch.polynomial);
  const std::vector<Expr> domain = DomainOf(excerpt, formulas);
  patch.conditions.insert(patch.conditions.begin(), domain.begin(), domain.end());
  return patch;
}

bool IsPeriodic(Expr h) {
  return std::ranges::any_of(NodesNeededBy(*h.graph, {&h.id, 1}),
                             [&](NodeId id) { return (*h.graph)[id].op == Op::kFloor; });
}

// Adds a patch for each of the centres at which the divisor is zero and f is not infinite.
void AddPatches(Excerpt& excerpt, Expr f, Expr divisor, std::span<const Centre> centres,
                Parameters parameters, std::vector<Patch>& patches) {
  for (const Centre& centre : centres) {
    if (excerpt.IsNumber(centre.variable)) continue;
    LaurentSeries series(excerpt, centre, parameters);
    if (!series.Coefficient(divisor, 0).IsZero() || !series.exists()) continue;
    const auto covers = [&](const Patch& patch) {
      return IsPeriodic(patch.h) ||
             LaurentSeries(excerpt, centre, parameters).Order(patch.h).value_or(0) > 0;
    };
    if (std::ranges::any_of(patches, covers)) continue;
    const std::optional<Patch> patch = PatchFor(excerpt, series, f, centre, parameters);
    if (!patch) continue;
    // That a parameter could be zero too is no reason for more code, unless it is. Nor is one
    // that is a mere factor of each term of a sum, as a mass is in a determinant.
    const bool is_factor = (divisor.op() == Op::kAdd || divisor.op() == Op::kSubtract) &&
                           Varies(divisor) && series.Coefficient(divisor.operand(0), 0).IsZero();
    const bool is_optional = (is_factor && !Varies(centre.variable)) ||
                             (!Varies(patch->h) && (!patches.empty() || patch->conditions.empty()));
    if (!is_optional || excerpt.Vanishes(patch->h, Parameters::kPresent)) patches.push_back(*patch);
  }
}

}  // namespace

void FindPatches(Excerpt& excerpt, Expr f, Expr divisor, std::vector<Patch>& patches) {
  const std::vector<Centre> centres = ZeroFinder(excerpt, divisor, f).centres;
  AddPatches(excerpt, f, divisor, centres, Parameters::kAny, patches);
  if (patches.empty() && excerpt.has_parameters()) {
    AddPatches(excerpt, f, divisor, centres, Parameters::kPresent, patches);
  }
}

Expr Patched(Excerpt& excerpt, Expr formula, std::vector<Patch> patches) {
  std::ranges::stable_partition(patches,
                                [](const Patch& each) { return !each.conditions.empty(); });
  for (auto patch = patches.rbegin(); patch != patches.rend(); ++patch) {
    std::vector<NodeId> seen;
    Expr all = formula.Literal(1);
    for (const Expr each : patch->conditions) {
      const Expr condition = excerpt.Export(each);
      if (all.graph->AsConstant(condition) == 1.0 || std::ranges::count(seen, condition.id) > 0)
        continue;
      all = seen.empty() ? condition : Call(Op::kAnd, all, condition);
      seen.push_back(condition);
    }
    formula = Select(all, excerpt.Export(patch->polynomial), formula);
  }
  return formula;
}

}  // namespace malkus::expr
