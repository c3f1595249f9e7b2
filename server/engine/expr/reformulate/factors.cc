// The two rules that compare the factors of a product: v/abs(v) and x*log(x).

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "server/engine/expr/reformulate/passes.h"

namespace malkus::expr {
namespace {

// How many operations of a product are looked into.
constexpr int kMostProductSteps = 24;
// How far below a product its logarithm may lie, as in x*(a + b*log(x)/log(2)).
constexpr int kDeepestLogarithm = 5;
// Too small to change the square root of any positive double.
constexpr double kBelowEveryRoot = 1e-200;

bool IsWhole(double x) { return x == std::floor(x); }
bool IsOdd(double x) { return std::abs(std::fmod(x, 2)) == 1; }

std::optional<double> LiteralPower(Expr x) {
  if (x.op() == Op::kSqrt) return 0.5;
  if (x.op() == Op::kMultiply && x.operand(0).id == x.operand(1).id) return 2;
  return x.op() == Op::kPower ? x.graph->AsConstant(x.operand(1)) : std::nullopt;
}

// Whether it is an even power or an abs.
bool IsMagnitude(Expr x) {
  return x.op() == Op::kAbs || std::fmod(LiteralPower(x).value_or(1), 2) == 0;
}

// base**power, or abs(base)**power.
struct Factor {
  Expr base;
  double power = 1;
  bool is_magnitude = false;
};

// A product as a sign times factors.
class Factors {
 public:
  explicit Factors(Expr x) { Take({x}); }

  double sign = 1;
  absl::InlinedVector<Factor, 8> list;

 private:
  void Take(Factor x) {
    const Op op = x.base.op();
    const auto take = [&](int which, double power) {
      Take({x.base.operand(which), x.power * power, x.is_magnitude});
    };
    const std::optional<double> p = LiteralPower(x.base);
    if (++steps_ > kMostProductSteps) {
      list.push_back(x);
    } else if (op == Op::kAbs) {
      Take({x.base.operand(0), x.power, true});
    } else if (p && !IsWhole(*p)) {
      // Any other root is left whole, since it is undefined where its base is negative.
      if (!IsMagnitude(x.base.operand(0))) return list.push_back(x);
      Take({x.base.operand(0), x.power * *p, true});
    } else if (p || op == Op::kBroadcast) {
      take(0, p.value_or(1));
    } else if (op == Op::kNegate) {
      if (!x.is_magnitude && IsOdd(x.power)) sign = -sign;
      take(0, 1);
    } else if (op == Op::kMultiply || op == Op::kDivide) {
      take(0, 1);
      take(1, op == Op::kDivide ? -1 : 1);
    } else {
      list.push_back(x);
    }
  }

  int steps_ = 0;
};

// As far as is plain from their terms.
bool AreEqualUpToSign(Expr a, Expr b) {
  if (a.id == b.id) return true;
  const auto terms = [](Expr x) {
    absl::InlinedVector<std::pair<NodeId, double>, 2> signed_terms;
    for (int i = 0; i < 2 && (x.op() == Op::kAdd || x.op() == Op::kSubtract); ++i) {
      const bool negated = x.operand(i).op() == Op::kNegate;
      const bool subtracted = i == 1 && x.op() == Op::kSubtract;
      signed_terms.emplace_back(negated ? x.operand(i).operand(0) : x.operand(i),
                                negated == subtracted ? 1 : -1);
    }
    std::ranges::sort(signed_terms);
    return signed_terms;
  };
  const auto p = terms(a);
  const auto q = terms(b);
  return !p.empty() && !q.empty() && p[0].first == q[0].first && p[1].first == q[1].first &&
         p[0].second * q[0].second == p[1].second * q[1].second;
}

Expr Multiplied(const Factors& factors, Expr one) {
  Expr above = factors.sign * one;
  Expr below = one;
  for (const auto& [base, power, is_magnitude] : factors.list) {
    if (power == 0) continue;
    Expr& side = power > 0 ? above : below;
    side = side * Call(Op::kPower, is_magnitude ? Abs(base) : base, one.Literal(std::abs(power)));
  }
  return above / below;
}

// v**q * abs(v)**p is sign(v)**q * abs(v)**(p + q). A pole, where p + q < 0, is left as it is.
NodeId WithSigns(Expr product) {
  Factors factors(product);
  Expr signs = product.Literal(1);
  bool found = false;
  for (Factor& magnitude : factors.list) {
    for (Factor& plain : factors.list) {
      if (!magnitude.is_magnitude || plain.is_magnitude || magnitude.power * plain.power >= 0 ||
          magnitude.power + plain.power < 0 || !AreEqualUpToSign(plain.base, magnitude.base)) {
        continue;
      }
      if (IsOdd(plain.power)) signs = signs * Call(Op::kSign, plain.base);
      magnitude.power += std::exchange(plain.power, 0);
      found = true;
    }
  }
  return found ? (Multiplied(factors, product.Literal(1)) * signs).id : kNoNode;
}

// What is under the factor's root or constant power, if it has one.
Expr BaseOf(const Factor& factor) {
  const Expr x = factor.base;
  const bool is_root = x.op() == Op::kSqrt || (x.op() == Op::kPower && !Varies(x.operand(1)));
  return is_root ? x.operand(0) : x;
}

// Whether x is a factor above the product's bar. If its exponent is negative after all, the product
// is infinite at 0 whatever becomes of the logarithm.
bool HasFactor(const Factors& product, Expr x) {
  double power = 0;
  for (const Factor& each : product.list)
    power += AreEqualUpToSign(BaseOf(each), x) ? each.power : 0;
  return power > 0;
}

// log(w) = 2 log(sqrt(w)). With a trifle added it is finite at 0, where its weight makes the
// product 0, and the solver forgives a root's base for being negative by its own error.
Expr FiniteLogarithm(Passes& passes, Expr logarithm, const Factors& weight) {
  Expr w = logarithm.operand(0);
  const Factors argument(w);
  double power = 0;
  for (const Factor& each : argument.list) {
    const Expr base = BaseOf(each);
    const bool counts = !IsLiteral(base) && (Varies(base) || !Varies(w));
    if (counts && power <= 0 && HasFactor(weight, base)) power = each.power;
  }
  if (power == 0 || (power < 0 && w.op() != Op::kDivide)) return logarithm;
  if (power < 0) w = w.operand(1) / w.operand(0);
  const Expr finite =
      (power < 0 ? -2.0 : 2.0) * Call(logarithm.op(), kBelowEveryRoot + Call(Op::kSqrt, w));
  passes.Attribute(logarithm);
  return finite;
}

// x, with each logarithm made finite that the weight outweighs.
Expr WithFiniteLogarithms(Passes& passes, Expr x, const Factors& weight, int depth) {
  const Op op = x.op();
  if (op == Op::kLog || op == Op::kLog10) return FiniteLogarithm(passes, x, weight);
  const bool in_first = op == Op::kNegate || op == Op::kDivide ||
                        (op == Op::kPower && LiteralPower(x).value_or(0) > 0);
  const bool in_both = op == Op::kAdd || op == Op::kSubtract || op == Op::kMultiply;
  if (depth == 0 || !(in_first || in_both)) return x;
  const Expr a = WithFiniteLogarithms(passes, x.operand(0), weight, depth - 1);
  if (op == Op::kNegate) return -a;
  return Call(
      op, a,
      in_both ? WithFiniteLogarithms(passes, x.operand(1), weight, depth - 1) : x.operand(1));
}

}  // namespace

void DivideOutMagnitudes(Passes& passes) {
  if (!passes.UsesAnyOf({Op::kAbs, Op::kSqrt, Op::kPower})) return;
  passes.Run([](Expr, Expr x) {
    if (LiteralPower(x) == 0.5 && LiteralPower(x.operand(0)) == 2.0) {
      return Abs(x.operand(0).operand(0)).id;
    }
    return x.op() == Op::kMultiply || x.op() == Op::kDivide ? WithSigns(x) : kNoNode;
  });
}

void TakeLimitsOfLogarithms(Passes& passes) {
  if (!passes.UsesAnyOf({Op::kLog, Op::kLog10})) return;
  passes.Run([&](Expr, Expr x) {
    if (x.op() != Op::kMultiply) return kNoNode;
    const auto side = [&](int i) {
      return WithFiniteLogarithms(passes, x.operand(i), Factors(x.operand(1 - i)),
                                  kDeepestLogarithm);
    };
    const Expr a = side(0);
    const Expr product = a * side(1);
    return product.id == x.id ? kNoNode : product.id;
  });
}

}  // namespace malkus::expr
