#include "server/engine/expr/reformulate/laurent.h"

#include <algorithm>
#include <cmath>

#include "server/engine/expr/differentiate.h"

namespace malkus::expr {
namespace {

// The highest order of a zero or a pole that is looked for, and of a power that is multiplied out.
constexpr int kHighestOrder = 6;
// No coefficient beyond this is worked out, which bounds the work on nested quotients and powers.
constexpr int kHighestCoefficient = 40;

// A small whole power as a product, which has a series at 0. Any other node as it is.
Expr MultipliedOut(Expr f) {
  const double p = f.op() == Op::kPower ? f.graph->AsConstant(f.operand(1)).value_or(0) : 0;
  if (p < 2 || p > kHighestOrder || p != std::floor(p)) return f;
  return MultipliedOut(Call(Op::kPower, f.operand(0), f.Literal(p - 1))) * f.operand(0);
}

}  // namespace

Expr Over(Expr a, Expr b) { return a.IsZero() ? a : a.id == b.id ? a.Literal(1) : a / b; }

bool LaurentSeries::Depends(Expr f) {
  if (f.id <= centre_.variable.id || IsLeaf(f.op())) return f.id == centre_.variable.id;
  if (const auto known = depends_.find(f.id); known != depends_.end()) return known->second;
  const bool depends = Depends(f.operand(0)) || Depends(f.operand(Arity(f.op()) - 1));
  return depends_[f.id] = depends;
}

// A power below which there is no term. It is 0 unless f has a pole.
int LaurentSeries::Lowest(Expr f) {
  if (f.id == centre_.variable.id || !Depends(f)) return 0;
  if (const auto known = lowest_.find(f.id); known != lowest_.end()) return known->second;
  const Op op = f.op();
  const Expr product = MultipliedOut(f);
  const int a = Lowest(f.operand(0));
  const int b = Lowest(f.operand(Arity(op) - 1));
  int lowest = product.id != f.id    ? Lowest(product)
               : op == Op::kMultiply ? a + b
               : op == Op::kDivide   ? std::min(0, a - OrderOfDivisor(f.operand(1)))
                                     : std::min(a, b);
  const bool is_function = IsSmoothFunction(op) && product.id == f.id;
  if (lowest < (is_function ? 0 : -kHighestOrder)) exists_ = false;
  lowest_[f.id] = lowest = exists_ ? lowest : 0;
  while (lowest < 0 && Coefficient(f, lowest).IsZero()) lowest_[f.id] = ++lowest;
  expanded_.push_back(f);
  return lowest;
}

std::optional<int> LaurentSeries::Order(Expr f) {
  for (int k = Lowest(f); k <= kHighestOrder && exists_; ++k) {
    if (!Coefficient(f, k).IsZero()) return k;
  }
  return std::nullopt;
}

int LaurentSeries::OrderOfDivisor(Expr f) {
  const std::optional<int> order = Order(f);
  exists_ = exists_ && order;
  cancelled_ = std::max(cancelled_, order.value_or(0));
  return order.value_or(0);
}

Expr LaurentSeries::Coefficient(Expr f, int k) {
  if (!Depends(f)) return k == 0 ? f : f.Literal(0);
  exists_ = exists_ && k <= kHighestCoefficient;
  if (k < Lowest(f) || !exists_) return f.Literal(0);
  const std::pair key(f.id, k);
  if (const auto known = coefficients_.find(key); known != coefficients_.end()) {
    return {f.graph, known->second};
  }
  Expr c = Compute(f, k);
  if (!IsLiteral(c) && excerpt_.Vanishes(c, parameters_)) {
    vanished_.push_back(c);
    c = f.Literal(0);
  }
  coefficients_[key] = c;
  return c;
}

Expr LaurentSeries::Compute(Expr f, int k) {
  if (f.id == centre_.variable.id) return k == 0 ? centre_.value : f.Literal(k == 1 ? 1 : 0);
  if (const Expr product = MultipliedOut(f); product.id != f.id) return Coefficient(product, k);
  const Expr a = f.operand(0);
  const Expr b = f.operand(Arity(f.op()) - 1);
  // The sum of x_j y_(n - j) over `from` <= j <= `to`.
  const auto convolution = [&](Expr x, Expr y, int n, int from, int to) {
    Expr sum = f.Literal(0);
    for (int j = from; j <= to; ++j) {
      const Expr x_j = Coefficient(x, j);
      if (!x_j.IsZero()) sum = sum + x_j * Coefficient(y, n - j);
    }
    return sum;
  };
  switch (f.op()) {
    case Op::kNegate:
      return -Coefficient(a, k);
    case Op::kAdd:
    case Op::kSubtract: {
      const Expr a_k = Coefficient(a, k);
      return Call(f.op(), a_k, Coefficient(b, k));
    }
    case Op::kMultiply:
      return convolution(a, b, k, Lowest(a), k - Lowest(b));
    case Op::kDivide: {  // From f b = a.
      const int m = OrderOfDivisor(b);
      const Expr a_k = Coefficient(a, k + m);
      const Expr rest = a_k - convolution(f, b, k + m, Lowest(f), k - 1);
      return Over(rest, Coefficient(b, m));
    }
    default:
      return OfFunction(f, k);
  }
}

// From f' = g a', where g is the derivative of f by its operand a.
Expr LaurentSeries::OfFunction(Expr f, int k) {
  const Op op = f.op();
  const Expr a_0 = Coefficient(f.operand(0), 0);
  const bool branches_at_zero = op == Op::kSqrt || op == Op::kPower;
  if (branches_at_zero && a_0.IsZero()) exists_ = false;
  if (k == 0) return Arity(op) == 1 ? Call(op, a_0) : Call(op, a_0, Coefficient(f.operand(1), 0));
  if (branches_at_zero && Coefficient(f, 0).IsZero()) exists_ = false;
  Expr sum = f.Literal(0);
  for (int i = 0; i < Arity(op) && exists_; ++i) {
    if (!Depends(f.operand(i))) continue;
    Expr g = Partial(f, i);
    if (g.op() == Op::kSelect) g = g.operand(1);  // The other branch is for a base of zero.
    if (Lowest(g) < 0) exists_ = false;
    for (int j = 1; j <= k; ++j) {
      const Expr a_j = Coefficient(f.operand(i), j);
      if (!a_j.IsZero()) sum = sum + static_cast<double>(j) / k * a_j * Coefficient(g, k - j);
    }
  }
  return sum;
}

int LaurentSeries::Degree(Expr f) {
  if (f.id == centre_.variable.id || !Depends(f)) return Depends(f) ? 1 : 0;
  f = MultipliedOut(f);
  if (const auto known = degrees_.find(f.id); known != degrees_.end()) return known->second;
  const Op op = f.op();
  if (IsSmoothFunction(op)) return 0;
  const int a = Degree(f.operand(0));
  const Expr b = f.operand(Arity(op) - 1);
  const int degree = op == Op::kMultiply ? a + Degree(b)
                     : op == Op::kDivide ? a - OrderOfDivisor(b)
                                         : std::max(a, Degree(b));
  return degrees_[f.id] = std::clamp(degree, -kHighestCoefficient, kHighestCoefficient);
}

std::vector<Expr> LaurentSeries::SquaredDistance() {
  std::vector<Expr> weights;
  // The change of x: the first of its terms after the one of power m, and all that its degree has.
  const auto add = [&](Expr x, int m, bool is_relative) {
    const int terms = std::max(is_relative ? 1 : 2, Degree(x) - m);
    bool found = false;
    for (int j = 1; j <= terms || (!found && j <= kHighestOrder); ++j) {
      Expr change = Coefficient(x, m + j);
      if (change.IsZero()) continue;
      if (is_relative) change = Over(change, Coefficient(x, m));
      if (std::ssize(weights) <= j) weights.resize(j + 1, x.Literal(0));
      weights[j] = weights[j] + change * change;
      found = true;
    }
  };
  for (const Expr f : std::vector(expanded_)) {
    const Op op = f.op();
    if (op == Op::kDivide) {
      add(f.operand(1), OrderOfDivisor(f.operand(1)), true);
    } else if (op == Op::kPower || op == Op::kTan) {
      if (MultipliedOut(f).id == f.id) add(f, 0, op == Op::kPower);
    }
    // A function with a limited domain has a divisor in its derivative, which is its scale.
    if (IsSmoothFunction(op) && !MayBeUndefined(op)) add(f.operand(0), 0, false);
  }
  return weights;
}

}  // namespace malkus::expr
