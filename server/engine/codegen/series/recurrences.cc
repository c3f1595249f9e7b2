#include "server/engine/codegen/series/recurrences.h"

#include <algorithm>
#include <numbers>

#include "server/engine/expr/differentiate.h"

namespace malkus::codegen {

Recurrences::Recurrences(SmoothSystem& system, std::span<const NodeId> roots)
    : graph_(system.graph) {
  // Derivatives have derivatives, but the chain ends within three rounds: erf, exp, exp.
  std::vector<NodeId> wanted(roots.begin(), roots.end());
  for (std::size_t count = 0; nodes_.empty() || count != nodes_.size();) {
    count = nodes_.size();
    moving_ = system.Moving(wanted);
    if (moving_.empty()) return;
    nodes_.assign(moving_.begin(), moving_.end());
    std::ranges::sort(nodes_);
    for (const NodeId id : nodes_) {
      if (!NeedsChainRule(id)) continue;
      for (int i = 0; i < static_cast<int>(graph_.operands(id).size()); ++i) {
        if (Moves(graph_.operand(id, i))) wanted.push_back(expr::Partial({&graph_, id}, i));
      }
    }
  }
  convolution_count_ = static_cast<int>(
      std::ranges::count_if(nodes_, [&](NodeId id) { return IsNonLinear(graph_, id, moving_); }));
}

bool Recurrences::NeedsChainRule(NodeId id) const {
  const Op op = graph_[id].op;
  if (op == Op::kPower) return Moves(graph_.operand(id, 1));
  const bool has_own_rule =
      op == Op::kLog || op == Op::kLog10 || op == Op::kLog1p || op == Op::kSqrt;
  return (expr::IsSmoothFunction(op) && !has_own_rule) || op == Op::kAtan2;
}

Expr Recurrences::Current(Expr x, Coefficients& known) const {
  return Moves(x) ? known.Current(x) : Broadcast(x.Literal(0), x.size());
}

Expr Recurrences::Next(NodeId id, Coefficients& known) const {
  const Expr u{&graph_, id};
  if (NeedsChainRule(id)) return NextByChainRule(u, known);
  std::vector<NodeId> current;
  for (int i = 0; i < static_cast<int>(graph_.operands(id).size()); ++i) {
    current.push_back(Current(u.operand(i), known));
  }
  const NodeId rearranged = expr::ApplyRearrangement(graph_, id, current);
  if (rearranged != kNoNode) return {&graph_, rearranged};
  const Expr a = u.operand(0);
  const Expr a_k{&graph_, current[0]};
  const auto b = [&] { return u.operand(1); };
  const auto b_k = [&] { return Expr{&graph_, current[1]}; };
  switch (u.op()) {
    case Op::kNegate:
      return -a_k;
    case Op::kAdd:
    case Op::kSubtract:
      return NextOfSum(u, known);
    case Op::kMultiply:
      return NextOfProduct(u, known);
    case Op::kDivide:  // From u b = a.
      if (!Moves(b())) return a_k * (1.0 / b());
      return (a_k - FusedAdd(known.Interior(b(), u, false), b_k() * u)) * (1.0 / b());
    case Op::kSqrt:  // From u u = a.
      return (a_k - known.Interior(u, u, false)) * (0.5 / u);
    case Op::kLog:  // From u' a = a'.
    case Op::kLog10:
    case Op::kLog1p: {
      const double scale = u.op() == Op::kLog10 ? std::numbers::log10e : 1;
      return FusedAdd(scale * a_k, -(known.Interior(u, a, true) * known.InverseOrder())) *
             (1.0 / (u.op() == Op::kLog1p ? 1.0 + a : a));
    }
    case Op::kPower: {  // From u' a = b a' u, with k u_k a = Σ (j (b + 1) - k) a_j u_(k-j).
      const Expr interior =
          FusedAdd(-known.Interior(a, u, false),
                   (1.0 + b()) * known.InverseOrder() * known.Interior(a, u, true));
      return FusedAdd(interior, a_k * (b() * u)) * (1.0 / a);
    }
    // What is left has not been frozen, and keeps the branch that it has at the step's start.
    case Op::kMax:
      return Select(Call(Op::kLess, b(), a), a_k, b_k());
    default:
      return u.Literal(0);
  }
}

Expr Recurrences::NextOfSum(Expr u, Coefficients& known) const {
  const Expr a_k = Current(u.operand(0), known);
  const Expr b_k = Current(u.operand(1), known);
  const Expr signed_b_k = u.op() == Op::kAdd ? b_k : -b_k;
  // Only the model's own products are fused. A state's coefficient is a product too, but one that
  // is stored, and its factors need not be.
  const auto is_product = [&](int i) { return u.operand(i).op() == Op::kMultiply; };
  if (is_product(1) && !b_k.IsZero()) return FusedAdd(a_k, signed_b_k);
  return is_product(0) ? FusedAdd(signed_b_k, a_k) : Call(u.op(), a_k, b_k);
}

// The newest coefficients come last, which keeps the chain of dependent operations short.
Expr Recurrences::NextOfProduct(Expr u, Coefficients& known) const {
  const Expr a = u.operand(0);
  const Expr b = u.operand(1);
  if (!Moves(a)) return a * Current(b, known);
  if (!Moves(b)) return Current(a, known) * b;
  const Expr interior = known.Interior(a, b, false);
  if (a.id == b.id) return FusedAdd(interior, (a + a) * Current(a, known));
  return FusedAdd(FusedAdd(interior, a * Current(b, known)), Current(a, known) * b);
}

// k u_k is the sum over 0 < j <= k of j a_j g_(k-j), where g is the derivative of u by a.
Expr Recurrences::NextByChainRule(Expr u, Coefficients& known) const {
  Expr total = u.Literal(0);
  for (int i = 0; i < static_cast<int>(graph_.operands(u).size()); ++i) {
    const Expr a = u.operand(i);
    if (!Moves(a)) continue;
    const Expr g = expr::Partial(u, i);
    if (Moves(g)) total = FusedAdd(total, known.Interior(a, g, true) * known.InverseOrder());
    total = FusedAdd(total, known.Current(a) * g);
  }
  return total;
}

}  // namespace malkus::codegen
