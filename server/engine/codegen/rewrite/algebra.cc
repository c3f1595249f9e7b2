#include "server/engine/codegen/rewrite/algebra.h"

#include <algorithm>
#include <cmath>

namespace malkus::codegen {
namespace {

// How far a rewrite looks below the node that it starts at, which bounds its cost.
constexpr int kLookDepth = 6;
// More products than this would cost more, as separate sums, than lifting saves.
constexpr std::size_t kMostProducts = 6;
constexpr double kLargestWholePower = 1024;

// Each whole element picks, by its binary digits, from the repeated squares of the base. The others
// are roots, of an array in which the whole ones have the base 1.
Expr PowerByArray(Expr base, Expr n, Structure::ArrayExponent kinds) {
  if (!kinds.has_whole && base.size() == n.size()) return Call(Op::kPower, base, n);
  const Expr one = n.Literal(1);
  Expr product = one;
  Expr square = base;
  for (int bit = 0; bit < kinds.whole_bits; ++bit, square = square * square) {
    const Expr digit =
        Call(Op::kMod, Call(Op::kFloor, std::ldexp(1.0, -bit) * Abs(n)), n.Literal(2));
    product = product * Select(digit, square, one);
  }
  if (kinds.has_negative_whole) {
    product = Select(IsNegative(n), one, product) / Select(IsNegative(n), product, one);
  }
  if (!kinds.has_fraction) return product;
  const Expr is_whole =
      Call(Op::kEqual, Call(Op::kFloor, Min(Abs(n), n.Literal(kLargestWholeElement))), Abs(n));
  return Select(is_whole, product, Call(Op::kPower, Select(is_whole, one, base), n));
}

}  // namespace

Expr WholePower(Expr base, int exponent) {
  if (exponent < 0) return 1.0 / WholePower(base, -exponent);
  if (exponent == 0) return Broadcast(base.Literal(1), base.size());
  const Expr half = WholePower(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

Algebra::Algebra(const Structure& structure, Graph& graph, NodeId elapsed,
                 std::vector<NodeId> states)
    : structure_(structure), graph_(graph), states_(std::move(states)) {
  const Expr origin = SettingOf(graph, Setting::kTimeOrigin);
  time_ = origin + Expr{&graph, elapsed};
  if (structure.far_origin) origin_terms_.insert(origin.id);
  origins_.resize(graph.node_count(), kNoNode);
}

NodeId Algebra::Translate(NodeId root) {
  const auto rule = [this](NodeId id, std::span<const NodeId> operands) {
    const NodeId result = graph_.Broadcast(TranslateNode(id, operands), structure_.graph.size(id));
    origins_.resize(graph_.node_count(), id);
    return result;
  };
  return expr::Rewrite(structure_.graph, graph_, {&root, 1}, translations_, rule)[0];
}

NodeId Algebra::OriginOf(NodeId id) const {
  return id < static_cast<NodeId>(origins_.size()) ? origins_[id] : kNoNode;
}

NodeId Algebra::TranslateNode(NodeId id, std::span<const NodeId> operands) {
  const expr::Node node = structure_.graph[id];
  if (node.op == Op::kTime) return time_;
  if (node.op == Op::kState) return states_[node.payload];
  if (node.varies && operands.empty()) return leaves_.at({node.op, node.payload});
  const auto x = [&](int i) { return Expr{&graph_, operands[i]}; };
  if (node.op == Op::kTable) return Table(static_cast<int>(node.payload), x(0));
  if (!node.varies) return graph_.Rebuild(node, operands);
  switch (node.op) {
    case Op::kAdd:
    case Op::kSubtract:
      return Regroup(Call(node.op, x(0), x(1)));
    case Op::kLess:
    case Op::kLessEqual:
    case Op::kEqual:
    case Op::kNotEqual:
      if (structure_.far_origin && Split(x(0) - x(1), kLookDepth).has_origin) {
        return Call(node.op, Regroup(x(0) - x(1)), x(0).Literal(0));
      }
      return graph_.Rebuild(node, operands);
    case Op::kDivide:
      return Quotient(x(0), x(1));
    case Op::kPower: {
      const auto array = structure_.array_exponents.find(structure_.graph.operand(id, 1));
      if (array == structure_.array_exponents.end()) return Power(x(0), x(1));
      return PowerByArray(x(0), x(1), array->second);
    }
    case Op::kSin:
    case Op::kCos:
      return SineOrCosine(node.op, x(0));
    case Op::kMod:
      return Modulo(x(0), x(1));
    case Op::kSum:
      return Sum(x(0));
    default:
      return graph_.Rebuild(node, operands);
  }
}

Algebra::Parts Algebra::Split(Expr x, int depth) {
  const Expr zero = x.Literal(0);
  if (!graph_[x].varies) return {x, zero, origin_terms_.contains(x.id)};
  if (depth == 0) return {zero, x};
  const auto part = [&](int i) { return Split(x.operand(i), depth - 1); };
  const auto is_fixed = [&](int i) { return !graph_[x.operand(i)].varies; };
  const Op op = x.op();
  if (op == Op::kAdd || op == Op::kSubtract) {
    const Parts a = part(0);
    const Parts b = part(1);
    return {Call(op, a.fixed, b.fixed), Call(op, a.rest, b.rest), a.has_origin || b.has_origin};
  }
  if (op == Op::kNegate) {
    const Parts a = part(0);
    return {-a.fixed, -a.rest, a.has_origin};
  }
  const bool scales_first = (op == Op::kMultiply || op == Op::kDivide) && is_fixed(1);
  if (scales_first || (op == Op::kMultiply && is_fixed(0))) {
    const Parts a = part(scales_first ? 0 : 1);
    const Expr scale = x.operand(scales_first ? 1 : 0);
    if (!a.fixed.IsZero()) return {Call(op, a.fixed, scale), Call(op, a.rest, scale), a.has_origin};
  }
  return {zero, x};
}

Expr Algebra::Regroup(Expr x) {
  if (!structure_.far_origin) return x;
  const Parts parts = Split(x, kLookDepth);
  if (!parts.has_origin) return x;
  origin_terms_.insert(parts.fixed.id);
  return parts.fixed + parts.rest;
}

Expr Algebra::SineOrCosine(Op op, Expr angle) {
  const auto [c, x, has_origin] = Split(angle, kLookDepth);
  if (!has_origin && (c.size() == kScalar || x.size() != kScalar)) return Call(op, angle);
  const Expr sin_x = Call(Op::kSin, x);
  const Expr cos_x = Call(Op::kCos, x);
  if (op == Op::kSin) return sin_x * Call(Op::kCos, c) + cos_x * Call(Op::kSin, c);
  return cos_x * Call(Op::kCos, c) - sin_x * Call(Op::kSin, c);
}

// a / b**p = a * b**-p saves a recurrence, and the watch on the edge of the power's domain.
Expr Algebra::Quotient(Expr a, Expr b) {
  if (const auto power = powers_of_roots_.find(b); power != powers_of_roots_.end()) {
    b.id = power->second;
  }
  const std::optional<double> p =
      b.op() == Op::kPower ? graph_.AsConstant(b.operand(1)) : std::nullopt;
  if (!p) return a / b;
  return a * Call(Op::kPower, b.operand(0), -b.operand(1));
}

Expr Algebra::Power(Expr base, Expr exponent) {
  const std::optional<double> p = graph_.AsConstant(exponent);
  if (p == 0.5) return Call(Op::kSqrt, base);
  const bool is_whole = p && *p == std::rint(*p) && std::abs(*p) <= kLargestWholePower;
  const Expr power =
      is_whole ? WholePower(base, static_cast<int>(*p)) : Call(Op::kPower, base, exponent);
  if (is_whole && base.op() == Op::kSqrt && std::abs(*p) > 1 && std::fmod(*p, 2) != 0) {
    const Expr of_square = Call(Op::kPower, base.operand(0), base.Literal(*p / 2));
    if (*p < 0) return of_square;
    powers_of_roots_[power] = of_square;
  }
  return power;
}

Expr Algebra::Modulo(Expr a, Expr b) {
  if (const Parts parts = Split(a, kLookDepth); parts.has_origin && !graph_[b].varies) {
    a = Call(Op::kMod, parts.fixed, b) + parts.rest;
  }
  return a - b * Call(Op::kFloor, a / b);
}

Expr Algebra::Table(int table, Expr x) {
  const auto [points, hold] = structure_.tables[table];
  const auto array = [&](TablePart part) {
    return Expr{&graph_, graph_.Parameter(TableParameter(table, part), points)};
  };
  const Expr right = Call(Op::kSearch, array(TablePart::kX), x);
  const auto at = [&](TablePart part, Expr i) { return Call(Op::kGather, array(part), i); };
  const Expr x0 = at(TablePart::kX, -1.0 + right);
  const Expr y0 = at(TablePart::kY, -1.0 + right);
  if (hold) return y0;
  const Expr width = at(TablePart::kX, right) - x0;  // Zero beyond the ends.
  return y0 + Select(width, (at(TablePart::kY, right) - y0) / width, width) * Regroup(x - x0);
}

// A product of two sums is never multiplied out: sum((x - mean)**2) would lose its digits.
Algebra::Products Algebra::Separate(Expr x, int depth) {
  const Expr one = x.Literal(1);
  if (x.size() == kScalar) return {{x, one}};
  Products whole = {{one, x}};
  const Op op = x.op();
  if (depth == 0 || !graph_[x].varies) return whole;
  if (op == Op::kNegate) {
    Products products = Separate(x.operand(0), depth - 1);
    for (auto& [scalar, array] : products) scalar = -scalar;
    return products;
  }
  if (op != Op::kAdd && op != Op::kSubtract && op != Op::kMultiply && op != Op::kDivide) {
    return whole;
  }
  Products a = Separate(x.operand(0), depth - 1);
  Products b = Separate(x.operand(1), depth - 1);
  if (op == Op::kAdd || op == Op::kSubtract) {
    for (const auto& [scalar, array] : b) a.emplace_back(op == Op::kAdd ? scalar : -scalar, array);
    const auto lifts = [&](const auto& product) { return !graph_.AsConstant(product.first); };
    return a.size() <= kMostProducts && std::ranges::any_of(a, lifts) ? a : whole;
  }
  if (op == Op::kMultiply && a.size() == 1) std::swap(a, b);
  if (op == Op::kDivide && x.operand(1).size() != kScalar) b = {{one, x.operand(1)}};
  if (b.size() != 1) return whole;
  for (auto& [scalar, array] : a) {
    scalar = Call(op, scalar, b[0].first);
    array = Call(op, array, b[0].second);
  }
  return a;
}

Expr Algebra::Sum(Expr x) {
  Expr total = x.Literal(0);
  for (const auto& [scalar, array] : Separate(x, kLookDepth)) {
    total = total + scalar * Call(Op::kSum, Broadcast(array, x.size()));
  }
  return total;
}

}  // namespace malkus::codegen
