#include "server/engine/codegen/rewrite/propagation.h"

#include <array>
#include <limits>

#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/expr/differentiate.h"

namespace malkus::codegen {
namespace {

// Next to a pole a value is all error. To call that noise would let a step pass the pole.
constexpr double kMostErrorFromPole = 1e-6;

}  // namespace

Expr ErrorPropagation::ErrorOf(Expr root) {
  Graph& graph = *root.graph;
  const auto rule = [&](NodeId id, std::span<const NodeId> of) {
    const Expr node{&graph, id};
    Expr sum = node.Literal(0);
    if (!graph[id].varies) return Broadcast(sum, node.size()).id;
    const Op op = node.op();
    const bool adds = op == Op::kAdd || op == Op::kSubtract || op == Op::kNegate ||
                      op == Op::kAbs || op == Op::kMin || op == Op::kMax;
    if (const NodeId moved = expr::ApplyRearrangement(graph, id, of); moved != kNoNode) {
      sum.id = moved;
    } else if (expr::IsReduction(op)) {  // The least or the largest element.
      sum = Call(Op::kLargest, Expr{&graph, of[0]});
    } else if (expr::IsElementWise(op)) {
      for (int i = 0; i < std::ssize(of); ++i) {
        const Expr error{&graph, of[i]};
        if (!error.IsZero()) sum = FusedAdd(sum, adds ? error : Effect(node, i, error));
      }
    }
    return Broadcast(Total(node, sum), node.size()).id;
  };
  return {&graph, expr::Substitute(graph, root, errors_, rule)};
}

PointErrors::PointErrors(SmoothSystem& system, const std::function<Expr(std::size_t)>& of_state) {
  for (std::size_t i = 0; i < system.states.size(); ++i) errors_[system.states[i]] = of_state(i);
  const Expr rtol = SettingOf(system.graph, Setting::kRtol);
  for (const auto& [value, noise] : system.unknowns)
    errors_[value] = Expr{rtol.graph, noise} + rtol * Abs(Expr{rtol.graph, value});
  for (const Expr t : {Expr{&system.graph, system.time}, system.Elapsed()}) {
    errors_[t.id] = kNoise * Abs(t);
  }
}

PointErrors::PointErrors(SmoothSystem& system, Unknowns unknowns)
    : PointErrors(system, [&](std::size_t i) {
        return kNoise * Abs(Expr{&system.graph, system.states[i]});
      }) {
  for (const auto& [value, noise] : system.unknowns) {
    const Expr rounding = kNoise * Abs(Expr{&system.graph, value});
    errors_[value] =
        unknowns == Unknowns::kNoisy ? Expr{&system.graph, noise} + rounding : rounding;
  }
}

// Where a slope vanishes or is infinite at zero, it is taken an error's width from there.
Expr PointErrors::Effect(Expr node, int operand, Expr error) {
  const Expr a = node.operand(0);
  const auto away_from_zero = [&] { return kLeastTolerance + (Abs(a) + error); };
  const auto near_pole = [&](Expr effect, Expr size) {
    return Min(effect, kMostErrorFromPole * size);
  };
  const Op op = node.op();
  if (op == Op::kMultiply && operand == 1) {
    return (Abs(a) + Expr{a.graph, errors_.at(a.id)}) * error;
  }
  if (op == Op::kTable) {
    return Abs(Expr{a.graph, a.graph->Rebuild((*a.graph)[node], std::array{(a + error).id})} -
               node);
  }
  if (op == Op::kSqrt) return 0.5 * error / Call(Op::kSqrt, away_from_zero());
  if (op == Op::kPower && operand == 0) {
    const Expr p = node.operand(1);
    const Expr relative = Abs(p) * (error / away_from_zero());
    if (const auto literal = a.graph->AsConstant(p); literal && *literal < 0) {
      return near_pole(relative, p.Literal(1)) * Abs(node);
    }
    return Select(IsNegative(p), near_pole(relative, p.Literal(1)), relative) *
           Call(Op::kPower, away_from_zero(), p);
  }
  const Expr effect = Abs(expr::Partial(node, operand)) * error;
  if (op == Op::kDivide && operand == 1) return near_pole(effect, Abs(node));
  return op == Op::kTan ? near_pole(effect, 1.0 + Abs(node)) : effect;
}

// A product rounds by less than the errors of its factors. So does a sum, unless a term is exact.
Expr PointErrors::Total(Expr node, Expr inherited) {
  const Op op = node.op();
  if (inherited.IsZero() || !expr::IsElementWise(op)) return inherited;
  const auto is_exact = [&](int i) { return node.graph->AsConstant(errors_.at(node.operand(i))); };
  const bool rounds = expr::IsSmoothFunction(op) ||
                      ((op == Op::kAdd || op == Op::kSubtract) && (is_exact(0) || is_exact(1)));
  return rounds ? FusedAdd(inherited, kNoise * Abs(node)) : inherited;
}

}  // namespace malkus::codegen
