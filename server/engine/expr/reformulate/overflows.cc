// Overflow that cancels. A formula of exponentials is written as m*exp(s), with m in the range of
// doubles. Products, quotients and logarithms then work on the exponents, which cancel exactly.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <numbers>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/expr/reformulate/passes.h"
#include "server/engine/expr/reformulate/samples.h"
#include "server/engine/expr/rewrite.h"

namespace malkus::expr {
namespace {

// Up to exp(this), a term is computed as written, so the kink lies where few models go. Beside such
// a term 1 is far below rounding, and its tenth power is still finite.
constexpr double kAsWrittenUpTo = 64;
// tanh, erf, atan and exp(-x) have long reached their limits at exp(this), whose square is finite.
constexpr double kSaturated = 250;
// From this exponent on, a power overflows within 30 decades.
constexpr double kSteepExponent = 10;
// A softmax of 60 terms that are written out has about this many.
constexpr int kMostNodesScaled = 200;
// An exponent of more terms becomes one.
constexpr std::size_t kMostTermsInExponent = 8;

// How a node may leave the range of doubles.
enum class Growth : std::uint8_t {
  kNone,
  kPower,        // x**n with a large n, or a multiple of that.
  kExponential,  // A multiple of exp(u).
  kSum,          // A sum with such a term, or cosh and the like.
  kRatio,        // A quotient by such a sum.
};

bool IsUnbounded(Growth growth) { return growth != Growth::kNone && growth != Growth::kRatio; }

// The sum of coefficient * node.
using Exponent = std::map<NodeId, double>;

Exponent Combined(Exponent a, double scale, const Exponent& b) {
  for (const auto& [node, coefficient] : b) {
    if ((a[node] += scale * coefficient) == 0) a.erase(node);
  }
  return a;
}

Exponent ExponentOf(Expr x) {
  double scale = 1;
  for (int step = 0; step < 2; ++step) {
    if (x.op() == Op::kNegate) {
      scale = -scale;
      x = x.operand(0);
    } else if (x.op() == Op::kMultiply && IsLiteral(x.operand(0))) {
      scale *= *x.graph->AsConstant(x.operand(0));
      x = x.operand(1);
    }
  }
  return {{x.id, scale}};
}

// factor * exp(exponent)
struct Scaled {
  Expr factor;
  Exponent exponent;
};

// Scales the formula below one node.
class Scaler {
 public:
  Scaler(Passes& passes, const std::vector<Growth>& growth, Expr root)
      : passes_(passes), graph_(passes.graph()), growth_(growth), one_(root.Literal(1)) {
    nodes_ = NodesNear({root}, kMostNodesScaled, [&](NodeId id, std::vector<NodeId>& parts) {
      if (IsSource({&graph_, id})) return;
      for (const NodeId operand : graph_.operands(id)) {
        const bool is_exponent = graph_[id].op == Op::kPower && operand != graph_.operand(id, 0);
        if (growth[operand] != Growth::kNone && !is_exponent) parts.push_back(operand);
      }
    });
    ChooseUnitsOfPowers();
    for (const auto& [id, is_unknown] : nodes_) {
      const Expr x{&graph_, id};
      scaled_.push_back(IsSource(x)  ? OfSource(x)
                        : is_unknown ? Scaled{passes.Now(x)}
                                     : OfOperation(x));
    }
  }

  Expr Value() { return Unscaled(scaled_.back()); }

  Expr Saturated() {
    const Scaled& x = scaled_.back();
    return x.factor * Call(Op::kExp, Min(Built(x.exponent), one_.Literal(kSaturated)));
  }

  // log, log10 or log1p. The last keeps the digits of a small argument.
  Expr Logarithm(Op op) {
    const Scaled& x = scaled_.back();
    if (op != Op::kLog1p) {
      return Call(op, x.factor) + (op == Op::kLog ? 1 : std::numbers::log10e) * Built(x.exponent);
    }
    const Exponent excess = Excess(x.exponent);
    const Expr rest = Unscaled({x.factor, Combined(x.exponent, -1, excess)});
    return Call(op, rest + Call(Op::kExpm1, -Built(excess))) + Built(excess);
  }

 private:
  // Whether the growth begins here, and not in an operand.
  bool IsSource(Expr x) const {
    if (x.op() == Op::kPower) return growth_[x.operand(0)] == Growth::kNone;
    return TraitsOf(x.op()).domain == Traits::Domain::kOverflows;
  }

  // The bases of K**n + x**n are measured in K, so that neither a large nor a small K matters. With
  // any other term in the sum, they are measured in 1.
  void ChooseUnitsOfPowers() {
    std::map<NodeId, std::vector<Expr>> bases;
    for (const Nearby& each : nodes_) {
      const Expr x{&graph_, each.id};
      if (x.op() == Op::kAdd || x.op() == Op::kSubtract) {
        if (growth_[x.operand(0)] == Growth::kNone || growth_[x.operand(1)] == Growth::kNone)
          return;
      } else if (IsSource(x) && growth_[x] == Growth::kPower) {
        bases[x.operand(1)].push_back(passes_.Now(x.operand(0)));
      }
    }
    for (auto& [exponent, group] : bases) {
      if (group.size() == 1) continue;
      if (!std::ranges::all_of(group, Varies)) std::erase_if(group, Varies);
      Expr unit = one_.Literal(std::numeric_limits<double>::min());
      for (const Expr base : group) unit = Max(unit, Abs(base));
      units_.emplace(exponent, unit);
    }
  }

  Scaled OfSource(Expr before) {
    const Expr x = passes_.Now(before);
    const Op op = x.op();
    if (op != before.op()) return {x};
    if (growth_[before] == Growth::kPower) return OfPower(before);
    const Expr u = x.operand(0);
    if (op == Op::kPower) {
      return {one_, Combined({}, std::log(*graph_.AsConstant(u)), ExponentOf(x.operand(1)))};
    }
    if (op == Op::kExp) return {one_, ExponentOf(u)};
    const Expr limit = one_.Literal(kAsWrittenUpTo);
    const Exponent above = Excess(ExponentOf(u));
    if (op == Op::kExpm1) return {Call(op, Min(u, limit)), above};
    return {Call(op, Max(Min(u, limit), -limit)), Combined(above, 1, Excess(ExponentOf(-u)))};
  }

  // r**n = clamp(r, -c, c)**n * exp(n log(max(|r|, c)/c))
  Scaled OfPower(Expr before) {
    Expr r = passes_.Now(before.operand(0));
    const Expr n = passes_.Now(before.operand(1));
    Exponent exponent;
    if (const auto unit = units_.find(before.operand(1)); unit != units_.end()) {
      // A root forgives the solver's error in its base, so it sees that before it is magnified.
      const Expr root = Call(Op::kSqrt, r);
      r = Select(Call(Op::kEqual, n, Call(Op::kFloor, n)), r, root * root) / unit->second;
      exponent = {{(n * Call(Op::kLog, unit->second)).id, 1}};
    }
    const Expr c = Call(Op::kExp, kAsWrittenUpTo / Max(n, one_));
    const Expr excess = n * Call(Op::kLog, (Max(r, c) / c) * (Min(r, -c) / -c));
    excesses_[excess.id] = {};
    const Expr power = Call(Op::kPower, Max(Min(r, c), -c), n);
    passes_.Attribute(before);
    return {power, Combined(exponent, 1, {{excess.id, 1}})};
  }

  Scaled OfOperation(Expr x) {
    const auto operand = [&](int i) {
      const int position = PositionOf(nodes_, x.operand(i));
      return position < 0 ? Scaled{passes_.Now(x.operand(i))} : scaled_[position];
    };
    const Op op = x.op();
    const Scaled a = operand(0);
    switch (op) {
      case Op::kBroadcast:
        return a;
      case Op::kNegate:
        return {-a.factor, a.exponent};
      case Op::kSum:
        return OfElements(a, x.operand(0).size());
      case Op::kMultiply:
      case Op::kDivide: {
        const Scaled b = operand(1);
        return {Call(op, a.factor, b.factor),
                Shortened(Combined(a.exponent, op == Op::kDivide ? -1 : 1, b.exponent))};
      }
      case Op::kSqrt:
      case Op::kPower: {
        const Expr p = op == Op::kSqrt ? one_.Literal(0.5) : passes_.Now(x.operand(1));
        const Expr factor = op == Op::kSqrt ? Call(op, a.factor) : Call(op, a.factor, p);
        passes_.Attribute(x);
        if (!IsLiteral(p)) return {factor, {{(p * Built(a.exponent)).id, 1}}};
        return {factor, Combined({}, *graph_.AsConstant(p), a.exponent)};
      }
      default:
        return OfSum(op, a, operand(1));
    }
  }

  // The exponent is one term's, raised by as much as the other's is too far above it.
  Scaled OfSum(Op op, const Scaled& a, const Scaled& b) {
    const Exponent gap = Combined(a.exponent, -1, b.exponent);
    const bool from_a = !b.exponent.empty() && !IsExcess(gap);
    const Exponent& base = (from_a ? a : b).exponent;
    const Exponent common = Combined(base, 1, Excess(Combined({}, from_a ? -1 : 1, gap)));
    const Expr first = Unscaled({a.factor, Combined(a.exponent, -1, common)});
    return {Call(op, first, Unscaled({b.factor, Combined(b.exponent, -1, common)})),
            Shortened(common)};
  }

  Scaled OfElements(const Scaled& x, int size) {
    const Expr exponents = Built(x.exponent);
    if (exponents.size() == kScalar) return {Call(Op::kSum, Broadcast(x.factor, size)), x.exponent};
    const Exponent largest = {{Call(Op::kLargest, exponents).id, 1}};
    return {Call(Op::kSum, Unscaled({x.factor, Combined(x.exponent, -1, largest)})), largest};
  }

  // Whether it is zero in the ordinary range, and positive beyond.
  bool IsExcess(const Exponent& x) const {
    return std::ranges::all_of(
        x, [&](const auto& term) { return term.second > 0 && excesses_.contains(term.first); });
  }

  // max(x - kAsWrittenUpTo, 0)
  Exponent Excess(const Exponent& x) {
    if (IsExcess(x)) return x;
    if (IsExcess(Combined({}, -1, x))) return {};
    const Expr d = Built(x);
    const Expr limit = one_.Literal(kAsWrittenUpTo);
    const Expr excess = Max(d - limit, one_.Literal(0));
    if (Varies(d)) kinks_.insert({{Min(d, limit).id, d}, {(-excess).id, d}});
    excesses_[excess.id] = x;
    return {{excess.id, 1}};
  }

  Exponent Shortened(const Exponent& x) {
    return x.size() <= kMostTermsInExponent ? x : Exponent{{Built(x).id, 1}};
  }

  // x less its own excess is min(x, kAsWrittenUpTo), which is exact however large x is.
  Expr Built(Exponent x) {
    Expr total = one_.Literal(0);
    for (const auto& [node, coefficient] : Exponent(x)) {
      const auto excess = excesses_.find(node);
      if (excess == excesses_.end() || excess->second.empty() || !x.contains(node)) continue;
      const Exponent of = excess->second;
      const double sign = x.at(node) < 0 ? 1 : -1;
      double times = std::abs(x.at(node));
      for (const auto& [term, each] : of) {
        times = std::min(times, x.contains(term) ? sign * x.at(term) / each : 0);
      }
      const Expr kink{&graph_, node};
      if (times <= 0 || kink.op() != Op::kMax || kink.operand(0).op() != Op::kSubtract) continue;
      times *= sign;
      x = Combined(Combined(x, -times, of), times, {{node, 1}});
      total = total + times * Min(kink.operand(0).operand(0), kink.operand(0).operand(1));
    }
    Expr rest = one_.Literal(0);
    for (const auto& [node, coefficient] : x) {
      rest = Call(coefficient > 0 ? Op::kAdd : Op::kSubtract, rest,
                  std::abs(coefficient) * Expr{&graph_, node});
    }
    return rest + total;
  }

  // Of exp(min(d, limit)) and exp(-max(d - limit, 0)), one is constant on either side of the kink.
  // So one exponential serves both, and a sigmoid costs little more than it does as written.
  Expr Exponential(Expr s) {
    const auto kink = kinks_.find(s.id);
    if (kink == kinks_.end()) return Call(Op::kExp, s);
    const Expr d = kink->second;
    const Expr limit = one_.Literal(kAsWrittenUpTo);
    const Expr is_ordinary = Call(Op::kLess, d, limit);
    const Expr shared = Call(Op::kExp, Select(is_ordinary, d, limit - d));
    if (s.op() == Op::kNegate) return Select(is_ordinary, one_, shared);
    return Select(is_ordinary, shared, Call(Op::kExp, limit));
  }

  Expr Unscaled(const Scaled& x) {
    const Expr scale = Exponential(Built(x.exponent));
    if (x.factor.op() != Op::kDivide) return x.factor * scale;
    return x.factor.operand(0) * scale / x.factor.operand(1);  // A product less, for 1/b.
  }

  Passes& passes_;
  Graph& graph_;
  const std::vector<Growth>& growth_;
  Expr one_;
  std::vector<Nearby> nodes_;
  std::vector<Scaled> scaled_;
  absl::flat_hash_map<NodeId, Expr> units_;         // By the exponent of the powers.
  absl::flat_hash_map<NodeId, Exponent> excesses_;  // And what each is the excess of.
  absl::flat_hash_map<NodeId, Expr> kinks_;         // See Exponential().
};

// For an operand of min: an exponential that is about to overflow loses to any ordinary number.
Expr Finite(Expr x) {
  constexpr double kAlmostOverflows = 600;  // Its Taylor coefficients must be finite too.
  return x.op() == Op::kExp ? Call(Op::kExp, Min(x.operand(0), x.Literal(kAlmostOverflows))) : x;
}

// Finds the operations at which an overflow may cancel.
class OverflowAverter {
 public:
  explicit OverflowAverter(Passes& passes) : passes_(passes), growth_(passes.graph().node_count()) {
    const Graph& graph = passes.graph();
    std::vector<NodeId> exponents;
    for (const NodeId id : passes.nodes()) {
      if (graph[id].op == Op::kPower && !graph[graph.operand(id, 1)].varies)
        exponents.push_back(graph.operand(id, 1));
    }
    // The graph may hold a table's number alone.
    const NodeSet from_tables =
        Dependents(graph, exponents, [&](NodeId id) { return graph[id].op == Op::kTable; });
    std::erase_if(exponents, [&](NodeId id) { return from_tables.contains(id); });
    Evaluator values(graph, exponents);
    values.Evaluate(passes.parameters());
    for (const NodeId id : values.nodes()) {
      if (std::ranges::max(values[id]) >= kSteepExponent) steep_.insert(id);
    }
  }

  NodeId Visit(Expr x) {
    const Op op = x.op();
    if (IsLeaf(op)) return kNoNode;
    const Expr a = x.operand(0);
    const auto [growth, cancels] = Classify(x);
    growth_[x] = growth;
    const bool saturates =
        op == Op::kExp || op == Op::kExpm1 || op == Op::kTanh || op == Op::kAtan || op == Op::kErf;
    const bool is_logarithm = op == Op::kLog || op == Op::kLog10 || op == Op::kLog1p;
    if (cancels) return Rewritten(x, [](Scaler& scaler) { return scaler.Value(); });
    if (saturates && Varies(x) &&
        (growth_[a] == Growth::kExponential || growth_[a] == Growth::kSum)) {
      return Rewritten(a, [&](Scaler& scaler) { return Call(op, scaler.Saturated()); });
    }
    if (op == Op::kMin && (a.op() == Op::kExp) != (x.operand(1).op() == Op::kExp)) {
      return Min(Finite(passes_.Now(a)), Finite(passes_.Now(x.operand(1))));
    }
    if (!is_logarithm || growth_[a] == Growth::kNone || growth_[a] == Growth::kPower)
      return kNoNode;
    for (int i = 0; i < 2 && op == Op::kLog && a.op() == Op::kAdd; ++i) {
      if (x.graph->AsConstant(a.operand(i)) != 1.0) continue;
      return Rewritten(a.operand(1 - i),
                       [](Scaler& scaler) { return scaler.Logarithm(Op::kLog1p); });
    }
    return Rewritten(a, [&](Scaler& scaler) { return scaler.Logarithm(op); });
  }

 private:
  struct Class {
    Growth growth = Growth::kNone;
    bool cancels = false;
  };

  NodeId Rewritten(Expr root, absl::FunctionRef<Expr(Scaler&)> write) {
    Scaler scaler(passes_, growth_, root);
    return write(scaler).id;
  }

  Class Classify(Expr x) const {
    using enum Growth;
    const Growth a = growth_[x.operand(0)];
    const Growth b = growth_[x.graph->operands(x).back()];
    switch (x.op()) {
      case Op::kExp:
        return {kExponential};
      case Op::kExpm1:
      case Op::kSinh:
      case Op::kCosh:
        return {kSum};
      case Op::kNegate:
      case Op::kBroadcast:
        return {a};
      case Op::kAdd:
      case Op::kSubtract:
      case Op::kSum:
        return {IsUnbounded(a) || IsUnbounded(b) ? kSum : kNone};
      case Op::kMultiply: {
        const Growth least = std::min(a, b);
        const Growth most = std::max(a, b);
        const bool has_small =
            a == kExponential || b == kExponential || (most == kRatio && least != kRatio);
        return {most, least != kNone && has_small};
      }
      case Op::kDivide:
        if (b == kRatio) return {};
        return {b == kSum ? kRatio : std::max(a, b), b != kNone && (b != kPower || a != kNone)};
      case Op::kSqrt:
        return {a, a == kExponential || a == kSum};
      case Op::kPower:
        return ClassifyPower(x, a);
      default:
        return {};
    }
  }

  Class ClassifyPower(Expr x, Growth base) const {
    using enum Growth;
    const std::optional<double> p = x.graph->AsConstant(x.operand(1));
    if (base == kNone) {
      const double literal = x.graph->AsConstant(x.operand(0)).value_or(0);
      if (Varies(x.operand(1))) return {literal > 0 && literal != 1 ? kExponential : kNone};
      return {steep_.contains(x.operand(1)) ? kPower : kNone};
    }
    if (base == kPower || base == kRatio) return {p > 0.0 ? base : kNone};
    const bool is_product = p > 0.0 && *p == std::floor(*p);
    return {base == kSum && p.value_or(0) < 0 ? kRatio : base, !is_product};
  }

  Passes& passes_;
  std::vector<Growth> growth_;
  NodeSet steep_;  // Exponents.
};

}  // namespace

void AvertOverflows(Passes& passes) {
  if (!passes.UsesAnyOf({Op::kExp, Op::kExpm1, Op::kSinh, Op::kCosh, Op::kPower})) return;
  OverflowAverter averter(passes);
  passes.Run([&](Expr before, Expr) { return averter.Visit(before); });
}

}  // namespace malkus::expr
