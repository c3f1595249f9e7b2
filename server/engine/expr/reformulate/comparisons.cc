// A comparison whose sides are identical on one side of a kink, as in raw != min(raw, 1), has a
// guard that is zero for a while, and no crossing tells when. Distributed over the kink it is
// if(raw < 1, false, raw != 1), in which one guard decides everything.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "server/engine/expr/reformulate/passes.h"
#include "server/engine/expr/reformulate/samples.h"

namespace malkus::expr {
namespace {

constexpr int kMostNodesInComparison = 40;
// Every combination of their branches is tried. abs(clamp(x, -a, a)) < abs(a) has four.
constexpr int kMostKinks = 6;
// How many factors deep the difference may lie, as in k*abs(raw - u) > 0.
constexpr int kDeepestFactor = 4;

bool IsKink(Op op) {
  return op == Op::kMin || op == Op::kMax || op == Op::kAbs || op == Op::kSelect;
}

// Writes the sign of a - b as a choice among the branches of its kinks.
class CaseSplitter {
 public:
  CaseSplitter(Expr a, Expr b) : graph_(*a.graph), a_(a), b_(b) {
    nodes_ = NodesNear({a, b}, kMostNodesInComparison, [&](NodeId id, std::vector<NodeId>& parts) {
      const Op op = graph_[id].op;
      if (!IsAnalytic(op) && !IsKink(op) && op != Op::kBroadcast) return;
      const std::span<const NodeId> operands = graph_.operands(id).subspan(op == Op::kSelect);
      parts.insert(parts.end(), operands.begin(), operands.end());
      if (const auto sides = SidesOf(id); sides && op == Op::kSelect) {
        parts.insert(parts.end(), sides->begin(), sides->end());
      }
    });
    for (auto each = nodes_.rbegin(); each != nodes_.rend(); ++each) {
      if (each->is_unknown || !IsKink(graph_[each->id].op)) continue;
      each->is_unknown = kinks_.size() == kMostKinks;
      if (!each->is_unknown) kinks_.push_back(each->id);
    }
  }

  // Nothing if the difference changes on every branch, since the plain guard then serves.
  std::optional<Expr> Sign() {
    const unsigned all = (1U << kinks_.size()) - 1;
    if (all == 0) return std::nullopt;
    std::vector<Kind> kinds;
    for (unsigned taken = 0; taken <= all; ++taken) {
      const Value difference = Difference(Evaluate({all, taken}), a_, b_);
      // Two literals that differ are no trouble.
      const bool differ = difference.kind == Kind::kLiteral && !difference.samples.Vanishes();
      kinds.push_back(differ ? Kind::kVarying : difference.kind);
    }
    for (unsigned bit = 1; bit <= all; bit *= 2) {
      for (unsigned taken = 0; taken <= all; ++taken) {
        if (kinds[taken] != kinds[taken ^ bit]) deciding_ |= bit;
      }
    }
    return deciding_ == 0 ? std::nullopt : std::optional(Split({}));
  }

 private:
  // A bit for each kink: whether its condition is known, and whether that holds.
  struct Branches {
    unsigned known = 0;
    unsigned holds = 0;
  };
  enum class Kind : std::uint8_t { kLiteral, kParameter, kVarying };
  struct Value {
    Samples samples;
    Kind kind = Kind::kLiteral;
  };
  // The difference of the sides of a condition that has been passed.
  struct Border {
    Expr difference;
    Samples samples;
  };

  unsigned BitOf(NodeId id) const {
    const auto found = std::ranges::find(kinks_, id);
    return found == kinks_.end() ? 0 : 1U << (found - kinks_.begin());
  }

  // What a kink's condition compares. That of min, max and abs is "the first is less".
  std::optional<std::array<NodeId, 2>> SidesOf(NodeId id) const {
    if (graph_[id].op == Op::kAbs) return {{graph_.operand(id, 0), kNoNode}};
    if (graph_[id].op == Op::kSelect) {
      id = graph_.operand(id, 0);
      if (!IsComparison(graph_[id].op)) return std::nullopt;
    } else if (!IsKink(graph_[id].op)) {
      return std::nullopt;
    }
    return {{graph_.operand(id, 0), graph_.operand(id, 1)}};
  }

  NodeId Branch(NodeId kink, bool holds) const {
    const Op op = graph_[kink].op;
    if (op == Op::kSelect) return graph_.operand(kink, holds ? 1 : 2);
    return graph_.operand(kink, op == Op::kAbs || holds == (op == Op::kMin) ? 0 : 1);
  }

  static Value Apply(Op op, const Value& a, const Value& b) {
    const Samples samples = Samples::Of(op, a.samples, b.samples);
    return {samples, samples.Vanishes() ? Kind::kLiteral : std::max(a.kind, b.kind)};
  }

  Value Difference(const std::vector<Value>& values, NodeId a, NodeId b) const {
    const Value& first = values[PositionOf(nodes_, a)];
    return b == kNoNode ? first : Apply(Op::kSubtract, first, values[PositionOf(nodes_, b)]);
  }

  std::vector<Value> Evaluate(Branches branches) const {
    std::vector<Value> values;
    for (const auto& [id, is_unknown] : nodes_) {
      const Op op = graph_[id].op;
      const auto of = [&](NodeId operand) { return values[PositionOf(nodes_, operand)]; };
      if (const std::optional<double> literal = graph_.AsConstant(id)) {
        values.push_back({Samples::Of(*literal)});
      } else if (is_unknown || (IsKink(op) && (branches.known & BitOf(id)) == 0)) {
        values.push_back({Samples::Unknown(static_cast<int>(values.size())),
                          graph_[id].varies ? Kind::kVarying : Kind::kParameter});
      } else if (IsKink(op)) {
        const bool holds = (branches.holds & BitOf(id)) != 0;
        const Value branch = of(Branch(id, holds));
        values.push_back(op == Op::kAbs && holds ? Apply(Op::kNegate, branch, branch) : branch);
      } else {
        const Value a = of(graph_.operand(id, 0));
        values.push_back(op == Op::kBroadcast ? a : Apply(op, a, of(graph_.operands(id).back())));
      }
    }
    return values;
  }

  // The node on the branches that are known.
  Expr Build(NodeId id, Branches branches, std::vector<NodeId>& built) {
    if (id == kNoNode) return a_.Literal(0);
    const int position = PositionOf(nodes_, id);
    if (position < 0 || nodes_[position].is_unknown) return {&graph_, id};
    if (built[position] != kNoNode) return {&graph_, built[position]};
    const Op op = graph_[id].op;
    if ((branches.known & BitOf(id)) != 0) {
      const bool holds = (branches.holds & BitOf(id)) != 0;
      const Expr branch = Build(Branch(id, holds), branches, built);
      built[position] = op == Op::kAbs && holds ? -branch : branch;
    } else if (op == Op::kBroadcast) {
      built[position] = Build(graph_.operand(id, 0), branches, built);
    } else {
      std::vector<NodeId> operands;
      for (int i = 0; i < Arity(op); ++i) {
        operands.push_back(Build(graph_.operand(id, i), branches, built));
      }
      built[position] = graph_.Make(op, operands);
    }
    return {&graph_, built[position]};
  }

  // The next kink to decide, or kNoNode. Inner ones come first, so that the conditions and the
  // cases compare the same nodes. But a branch of `if` is not looked into before it is taken.
  NodeId Next(NodeId id, Branches branches, std::vector<std::optional<NodeId>>& found) const {
    const int position = PositionOf(nodes_, id);
    if (position < 0 || nodes_[position].is_unknown) return kNoNode;
    if (found[position]) return *found[position];
    const unsigned bit = BitOf(id);
    NodeId next = kNoNode;
    const auto look = [&](std::span<const NodeId> parts) {
      for (const NodeId part : parts) next = next != kNoNode ? next : Next(part, branches, found);
    };
    if ((branches.known & bit) != 0) {
      next = Next(Branch(id, (branches.holds & bit) != 0), branches, found);
    } else if (graph_[id].op != Op::kSelect) {
      look(graph_.operands(id));
    } else {
      look(graph_.operands(id).subspan(1));
      if (next != kNoNode || (deciding_ & bit) != 0) {
        next = kNoNode;
        if (const auto sides = SidesOf(id)) look(*sides);
        if (next == kNoNode) next = id;
      }
    }
    if (next == kNoNode && (deciding_ & ~branches.known & bit) != 0) next = id;
    return *(found[position] = next);
  }

  Expr Split(Branches branches) {
    std::vector<std::optional<NodeId>> found(nodes_.size());
    NodeId kink = Next(a_, branches, found);
    if (kink == kNoNode) kink = Next(b_, branches, found);
    if (kink == kNoNode) return SignOfCase(branches);

    Expr condition{&graph_, graph_.operand(kink, 0)};
    const std::size_t borders = borders_.size();
    if (const auto sides = SidesOf(kink)) {
      std::vector<NodeId> built(nodes_.size(), kNoNode);
      const Expr x = Build((*sides)[0], branches, built);
      const Expr y = Build((*sides)[1], branches, built);
      condition = Call(graph_[kink].op == Op::kSelect ? condition.op() : Op::kLess, x, y);
      borders_.push_back({x - y, Difference(Evaluate(branches), (*sides)[0], (*sides)[1]).samples});
    }
    const unsigned bit = BitOf(kink);
    const Expr where_true = Split({branches.known | bit, branches.holds | bit});
    const Expr where_false = Split({branches.known | bit, branches.holds});
    borders_.resize(borders);
    return Select(condition, where_true, where_false);
  }

  // A difference that is a multiple of a condition's is written as that, so that they have one
  // switch. The state could not slide along two that coincide.
  Expr SignOfCase(Branches branches) {
    const Samples difference = Difference(Evaluate(branches), a_, b_).samples;
    if (difference.Vanishes()) return a_.Literal(0);
    for (const Border& border : borders_) {
      Samples ratio = Samples::Of(Op::kDivide, difference, border.samples);
      const auto is_defined = [](Samples::Point x) { return !std::isnan(x.value); };
      if (!Varies(border.difference) || !std::ranges::all_of(ratio.points, is_defined)) continue;
      const Samples::Point first = ratio.points[0];
      Samples constant;
      constant.points.fill(first);
      if (Samples::Of(Op::kSubtract, ratio, constant).Vanishes()) {
        return std::copysign(1.0, first.value) * Call(Op::kSign, border.difference);
      }
    }
    std::vector<NodeId> built(nodes_.size(), kNoNode);
    const Expr a = Build(a_, branches, built);
    return Call(Op::kSign, a - Build(b_, branches, built));
  }

  Graph& graph_;
  Expr a_;
  Expr b_;
  std::vector<Nearby> nodes_;
  std::vector<NodeId> kinks_;
  unsigned deciding_ = 0;  // The kinks on which it depends whether the difference rests.
  std::vector<Border> borders_;
};

// The sign of a product is that of its factors, which keeps each one's guard apart.
std::optional<Expr> SplitSign(Expr x, int depth) {
  const Op op = x.op();
  const double power = op == Op::kAbs     ? 2
                       : op == Op::kPower ? x.graph->AsConstant(x.operand(1)).value_or(0)
                                          : 0;
  std::optional<Expr> first;
  const bool is_product = op == Op::kMultiply || op == Op::kDivide;
  if (depth > 0 && (is_product || op == Op::kNegate || (power > 0 && power == std::floor(power)))) {
    first = SplitSign(x.operand(0), depth - 1);
    const auto second = is_product ? SplitSign(x.operand(1), depth - 1) : std::nullopt;
    if (is_product && (first || second)) {
      const Expr a = first ? *first : Call(Op::kSign, x.operand(0));
      return Call(op, a, second ? *second : Call(Op::kSign, x.operand(1)));
    }
  }
  if (!first) return CaseSplitter(x, x.Literal(0)).Sign();
  return op == Op::kNegate ? -*first : std::fmod(power, 2) == 0 ? *first * *first : *first;
}

}  // namespace

void SplitComparisons(Passes& passes) {
  if (!passes.UsesAnyOf({Op::kMin, Op::kMax, Op::kAbs, Op::kSelect})) return;
  passes.Run([](Expr, Expr x) {
    const Op op = x.op();
    if (!Varies(x) || (op != Op::kSign && !IsComparison(op))) return kNoNode;
    const Expr zero = x.Literal(0);
    const Expr a = x.operand(0);
    const Expr b = op == Op::kSign ? zero : x.operand(1);
    const std::optional<Expr> sign = a.IsZero() || b.IsZero()
                                         ? SplitSign(a.IsZero() ? b : a, kDeepestFactor)
                                         : CaseSplitter(a, b).Sign();
    if (!sign) return kNoNode;
    return (op == Op::kSign ? *sign
            : a.IsZero()    ? Call(op, zero, *sign)
                            : Call(op, *sign, zero))
        .id;
  });
}

}  // namespace malkus::expr
