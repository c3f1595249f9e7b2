#include "server/engine/codegen/rewrite/singular_points.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "server/engine/codegen/rewrite/algebra.h"
#include "server/engine/codegen/rewrite/freeze.h"
#include "server/engine/codegen/rewrite/propagation.h"
#include "server/engine/codegen/rewrite/tolerances.h"

namespace malkus::codegen {
namespace {

// The width of a direction's linear part, in tolerances of its components. Errors of a tolerance
// then do not carry a body out of it.
constexpr double kDirectionTolerances = 4;
// Each norm costs a pass over the rates. Past this much work, the remaining ones stay as written.
constexpr std::int64_t kMostVisitsForNorms = 20'000'000;
constexpr std::size_t kMostComponents = 8;

Expr StatedAtol(SmoothSystem& system) {
  return system.relative ? Expr{&system.graph, system.graph.Constant(0)}
                         : SettingOf(system.graph, Setting::kAtol);
}

// The w of a sum of terms c w², or nothing.
std::optional<std::vector<Expr>> ComponentsOf(Expr sum) {
  std::vector<Expr> components;
  for (std::vector<Expr> terms = {sum}; !terms.empty();) {
    const Expr x = terms.back();
    terms.pop_back();
    const auto is_fixed = [&](int i) { return !(*x.graph)[x.operand(i)].varies; };
    const bool scales = x.op() == Op::kMultiply || x.op() == Op::kDivide;
    if (x.op() == Op::kAdd) {
      terms.insert(terms.end(), {x.operand(0), x.operand(1)});
    } else if (x.op() == Op::kSum || (scales && is_fixed(1))) {
      terms.push_back(x.operand(0));
    } else if (x.op() == Op::kMultiply && is_fixed(0)) {
      terms.push_back(x.operand(1));
    } else if (x.op() == Op::kMultiply && x.operand(0).id == x.operand(1).id && !is_fixed(0)) {
      components.push_back(x.operand(0));
    } else {
      return std::nullopt;
    }
    if (terms.size() + components.size() > kMostComponents) return std::nullopt;
  }
  return components;
}

// Gives the order 1 to w, and to the other spellings of what vanishes with it.
void MarkVanishing(Expr w, absl::flat_hash_map<NodeId, double>& orders, int depth = 0) {
  orders[w.id] = 1;
  const Op op = w.op();
  if (op == Op::kSubtract) orders[(w.operand(1) - w.operand(0)).id] = 1;
  std::vector<NodeId> parts(w.graph->operands(w).begin(), w.graph->operands(w).end());
  std::erase_if(parts, [&](NodeId id) { return !(*w.graph)[id].varies; });
  const bool scales = parts.size() == 1 && (op == Op::kMultiply || op == Op::kNegate ||
                                            (op == Op::kDivide && parts[0] == w.operand(0).id));
  if (depth == kMostComponents || !(scales || op == Op::kArray || op == Op::kElement)) return;
  for (const NodeId part : parts) MarkVanishing({w.graph, part}, orders, depth + 1);
}

// Whether the rates divide by the norm, and yet stay bounded as its components shrink together.
// Each node is then of some order in their size.
bool IsOnlyADirection(const Graph& graph, std::span<const NodeId> nodes,
                      std::span<const NodeId> rates, NodeId norm,
                      std::span<const Expr> components) {
  constexpr double kPole = -std::numeric_limits<double>::infinity();
  absl::flat_hash_map<NodeId, double> orders;
  for (const Expr w : components) MarkVanishing(w, orders);
  bool divides = false;
  for (const NodeId id : nodes) {
    if (orders.contains(id)) continue;
    const auto of = [&](int i) { return orders.at(graph.operand(id, i)); };
    double least = expr::IsLeaf(graph[id].op) ? 0 : -kPole;
    for (const NodeId each : graph.operands(id)) least = std::min(least, orders.at(each));
    const Op op = graph[id].op;
    double order = least < 0 ? kPole : 0;
    if (op == Op::kMultiply) {
      order = of(0) + of(1);
    } else if (op == Op::kDivide) {
      order = of(1) == kPole ? kPole : of(0) - of(1);
      divides = divides || of(1) > 0;
    } else if (op == Op::kSqrt) {
      order = least / 2;
    } else if (op == Op::kPower && graph.AsConstant(graph.operand(id, 1)) && least != kPole) {
      order = of(0) * *graph.AsConstant(graph.operand(id, 1));
      divides = divides || (id == norm && order < 0);
    } else if (op == Op::kSelect) {
      order = std::min(of(1), of(2));
    } else if (op == Op::kAdd || op == Op::kSubtract || op == Op::kNegate || op == Op::kAbs ||
               (!expr::IsElementWise(op) && !expr::IsLeaf(op))) {
      order = least;
    }
    orders[id] = order;
  }
  return divides && std::ranges::all_of(rates, [&](NodeId id) { return orders.at(id) >= 0; });
}

// The square of ε, which does not move within a step.
Expr SquaredWidth(SmoothSystem& system, Expr sum, std::span<const Expr> components) {
  Graph& graph = system.graph;
  expr::NodeMap at_peaks = {{system.Elapsed().id, graph.Constant(0)}};
  for (std::size_t i = 0; i < system.states.size(); ++i) {
    const Block& variable = system.point.variables[i];
    at_peaks[system.states[i]] = Load(graph, system.point.Peaks() + variable.offset, variable.size);
  }
  expr::NodeMap magnitudes;
  expr::NodeMap widths;
  for (const Expr w : components) {
    // A variable on its own is known far better near zero than at its peak.
    const double share = system.IsMovingLeaf(w) ? kShareOfPeak * kShareOfPeak : 1;
    const Expr size{&graph, expr::Substitute(graph, Magnitude(w, magnitudes), at_peaks)};
    const Expr tolerance =
        Max(kToleranceAtZero + StatedAtol(system), share * SettingOf(graph, Setting::kRtol) * size);
    widths[w.id] = Broadcast(kDirectionTolerances * tolerance, w.size());
  }
  return {&graph, expr::Substitute(graph, sum, widths)};
}

}  // namespace

void SoftenDirections(SmoothSystem& system, std::span<NodeId* const> others) {
  Graph& graph = system.graph;
  std::vector<NodeId>& rates = system.rates;
  const std::vector<NodeId> nodes = expr::NodesNeededBy(graph, rates);
  expr::NodeMap widths;
  std::int64_t visits = 0;
  for (const NodeId id : nodes) {
    const bool is_norm =
        graph[id].op == Op::kSqrt ||
        (graph[id].op == Op::kPower && graph.AsConstant(graph.operand(id, 1)) == -0.5);
    if (!is_norm || visits > kMostVisitsForNorms) continue;
    const Expr sum{&graph, graph.operand(id, 0)};
    const std::optional<std::vector<Expr>> components = ComponentsOf(sum);
    if (!components) continue;
    visits += std::ssize(nodes);
    if (IsOnlyADirection(graph, nodes, rates, id, *components)) {
      widths[id] = SquaredWidth(system, sum, *components);
    }
  }
  if (widths.empty()) return;
  system.has_directions = true;
  expr::NodeMap softened;
  const auto rule = [&](NodeId id, std::span<const NodeId> operands) {
    if (!widths.contains(id)) return kNoNode;
    std::vector<NodeId> away(operands.begin(), operands.end());
    // A guard that lies between -1 and 1 has a tolerance that suits it, whatever the units.
    const Expr sum{&graph, operands[0]};
    const Expr width{&graph, widths.at(id)};
    away[0] = Select(IsNegative((sum - width) / (sum + width)), width, sum);
    return graph.Rebuild(graph[id], away);
  };
  const auto soften = [&](NodeId& root) {
    expr::Rewrite(graph, graph, {&root, 1}, softened, rule);
    root = softened.at(root);
  };
  for (NodeId& rate : rates) soften(rate);
  for (NodeId* const other : others) soften(*other);
}

void SoftenRoots(SmoothSystem& system) {
  Graph& graph = system.graph;
  PointErrors tolerances(system, [&](std::size_t i) {
    const Block& variable = system.point.variables[i];
    const Expr rtol = SettingOf(graph, Setting::kRtol);
    const Expr peak = Load(graph, system.point.Peaks() + variable.offset, variable.size);
    const Expr floor =
        system.relative ? Expr{&graph, system.drain_shares[i]} * rtol * peak : StatedAtol(system);
    return floor + rtol * Abs(Expr{&graph, system.states[i]});
  });
  const expr::NodeSet moving = system.Moving(system.rates);
  expr::NodeMap as_divisor;
  expr::NodeMap softened;
  const auto rule = [&](NodeId id, std::span<const NodeId> operands) -> NodeId {
    if (graph[id].op == Op::kDivide && as_divisor.contains(graph.operand(id, 1))) {
      return graph.Make(Op::kDivide, {operands[0], as_divisor.at(graph.operand(id, 1))});
    }
    if (!moving.contains(id) || !IsRoot(graph, id)) return kNoNode;
    const Expr root{&graph, id};
    if (!moving.contains(root.operand(0).id)) return kNoNode;
    const Expr base{&graph, operands[0]};
    const Expr p = root.op() == Op::kSqrt ? root.Literal(0.5) : root.operand(1);
    const Expr is_steep = Call(Op::kAnd, IsNegative(-p), IsNegative(-1.0 + p));
    if (is_steep.IsZero() || moving.contains(p.id)) return kNoNode;
    as_divisor[id] = graph.Rebuild(graph[id], operands);
    const Expr width = kLeastTolerance + tolerances.ErrorOf(root.operand(0));
    return Select(is_steep, base, p.Literal(1)) *
           Call(Op::kPower, Select(is_steep, Max(base, width), base), p - is_steep);
  };
  expr::Rewrite(graph, graph, system.rates, softened, rule);
  for (NodeId& rate : system.rates) rate = softened.at(rate);
}

}  // namespace malkus::codegen
