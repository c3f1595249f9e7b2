#include "server/engine/codegen/kernels/intervals.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/evaluate.h"

namespace malkus::codegen {
namespace {

bool IsPoint(Interval a) { return a.low.id == a.high.id; }

Interval Between(Expr like, double low, double high) {
  return {like.Literal(low), like.Literal(high)};
}

Interval Hull(Expr a, Expr b) { return {Min(a, b), Max(a, b)}; }
Interval Hull(Interval a, Interval b) { return {Min(a.low, b.low), Max(a.high, b.high)}; }

Interval Cut(Interval a, double low = -kUnbounded, double high = kUnbounded) {
  const auto cut = [&](Expr x) { return Min(Max(x, x.Literal(low)), x.Literal(high)); };
  return {cut(a.low), cut(a.high)};
}

Interval Product(Interval a, Interval b) {
  if (IsPoint(b)) std::swap(a, b);
  if (const auto factor = a.low.graph->AsConstant(a.low); factor && IsPoint(a)) {
    return Cut(*factor > 0 ? Interval{a.low * b.low, a.low * b.high}
                           : Interval{a.low * b.high, a.low * b.low});
  }
  const Interval first = Hull(a.low * b.low, a.low * b.high);
  return Cut(IsPoint(a) ? first : Hull(first, Hull(a.high * b.low, a.high * b.high)));
}

Interval Reciprocal(Interval a) {
  if (IsPoint(a)) return {1.0 / a.low, 1.0 / a.low};
  const Expr is_clear = IsNegative(-a.Least());
  return Cut({Select(is_clear, 1.0 / a.high, a.low.Literal(-kUnbounded)),
              Select(is_clear, 1.0 / a.low, a.low.Literal(kUnbounded))});
}

// By Taylor's theorem about the middle.
Interval SineOrCosine(Op op, Interval a) {
  const Expr middle = 0.5 * a.low + 0.5 * a.high;
  const Expr radius = Min(0.5 * a.Width(), middle.Literal(2));
  const Expr slope = Abs(Call(op == Op::kSin ? Op::kCos : Op::kSin, middle));
  const Expr reach = radius * (slope + 0.5 * radius);
  return Cut({Call(op, middle) - reach, Call(op, middle) + reach}, -1, 1);
}

}  // namespace

Interval RangeOf(const Series& series, Expr h) {
  const Expr start = series.Coefficient(0);
  const Expr slope = series.Coefficient(1);
  const Expr zero = h.Literal(0);
  return {FusedAdd(start, h * Min(zero, slope - series.Bend(h))),
          FusedAdd(start, h * Max(zero, slope + series.Bend(h)))};
}

Interval Intervals::Of(NodeId id) {
  const auto is_given = [&](NodeId each) { return !graph_[each].varies || known_.contains(each); };
  for (const NodeId each : expr::NodesNeededBy(graph_, {&id, 1}, is_given)) {
    if (known_.contains(each)) continue;
    const Expr x{&graph_, each};
    const auto is_still = [&](NodeId operand) { return IsPoint(known_.at(operand)); };
    if (!graph_[each].varies || std::ranges::all_of(graph_.operands(each), is_still)) {
      Set(each, {x, x});
      continue;
    }
    const auto [low, high] = Enclose(x);
    Set(each, {Broadcast(low, x.size()), Broadcast(high, x.size())});
  }
  return known_.at(id);
}

Interval Intervals::Enclose(Expr x) {
  std::vector<NodeId> lows;
  std::vector<NodeId> highs;
  for (const NodeId operand : graph_.operands(x)) {
    lows.push_back(known_.at(operand).low);
    highs.push_back(known_.at(operand).high);
  }
  const auto of = [&](int i) { return Interval{{&graph_, lows[i]}, {&graph_, highs[i]}}; };
  const auto rising = [&] {
    return Interval{{&graph_, graph_.Rebuild(graph_[x], lows)},
                    {&graph_, graph_.Rebuild(graph_[x], highs)}};
  };
  const Interval a = of(0);
  if (expr::IsCondition(x.op())) return Between(x, 0, 1);
  switch (x.op()) {
    case Op::kNegate:
      return {-a.high, -a.low};
    case Op::kSubtract:
      return {a.low - of(1).high, a.high - of(1).low};
    case Op::kMultiply:
      if (x.operand(0).id != x.operand(1).id) return Product(a, of(1));
      return Cut({a.Least() * a.Least(), a.Largest() * a.Largest()});
    case Op::kDivide:
      return Product(a, Reciprocal(of(1)));
    case Op::kPower:
      return OfPower(x);
    case Op::kAtan2:
      return Between(x, -std::numbers::pi, std::numbers::pi);
    case Op::kSelect:
      return IsPoint(a) ? rising() : Hull(of(1), of(2));
    case Op::kGather:
      if (IsPoint(of(1))) return rising();
      return {Call(Op::kSmallest, a.low), Call(Op::kLargest, a.high)};
    case Op::kRandom:
      return {Broadcast(x.Literal(0), x.size()), Broadcast(x.Literal(1), x.size())};
    default:
      return expr::IsElementWise(x.op()) && expr::Arity(x.op()) == 1 ? OfFunction(x, a) : rising();
  }
}

Interval Intervals::OfFunction(Expr x, Interval a) {
  const auto rising = [&](Interval domain) {
    return Cut({Call(x.op(), domain.low), Call(x.op(), domain.high)});
  };
  switch (x.op()) {
    case Op::kSin:
    case Op::kCos:
      return SineOrCosine(x.op(), a);
    case Op::kTan:
      return Product(SineOrCosine(Op::kSin, a), Reciprocal(SineOrCosine(Op::kCos, a)));
    case Op::kAbs:
    case Op::kCosh:
      return rising({a.Least(), a.Largest()});
    case Op::kAcos:
      return rising(Cut({a.high, a.low}, -1, 1));
    case Op::kAsin:
    case Op::kAtanh:
      return rising(Cut(a, -1, 1));
    case Op::kLog1p:
      return rising(Cut(a, -1));
    case Op::kAcosh:
      return rising(Cut(a, 1));
    case Op::kLog:
    case Op::kLog10:
    case Op::kSqrt:
      return rising(Cut(a, 0));
    default:
      return rising(a);
  }
}

Interval Intervals::OfPower(Expr x) {
  const Interval base = known_.at(x.operand(0).id);
  const Interval exponent = known_.at(x.operand(1).id);
  const auto to = [&](Expr p) {
    return Hull(Call(Op::kPower, base.Least(), p), Call(Op::kPower, base.Largest(), p));
  };
  const Interval size =
      Cut(IsPoint(exponent) ? to(exponent.low) : Hull(to(exponent.low), to(exponent.high)));
  if (const auto p = graph_.AsConstant(exponent.low); p && std::fmod(*p, 2) == 0) return size;
  return {Select(IsNegative(base.low), -size.high, size.low), size.high};
}

}  // namespace malkus::codegen
