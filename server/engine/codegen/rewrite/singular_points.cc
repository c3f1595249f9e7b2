#include "server/engine/codegen/rewrite/singular_points.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "server/engine/codegen/rewrite/tolerances.h"

namespace malkus::codegen {
namespace {

// The width of a direction's linear part, in tolerances of its components. Errors of a tolerance
// then do not carry a body out of it.
constexpr double kDirectionTolerances = 4;
// Each norm costs a pass over the rates. Past this much work, the remaining ones stay as written.
constexpr std::int64_t kMostVisitsForNorms = 20'000'000;
constexpr std::size_t kMostComponents = 8;

// Gives the ε of any formula. With no atol, a variable's floor is rtol times a share of its peak.
PointErrors Tolerances(SmoothSystem& system, const std::function<Expr(std::size_t)>& share_of) {
  Graph& graph = system.graph;
  const Expr rtol = SettingOf(graph, Setting::kRtol);
  return {system, [&](std::size_t i) {
            const Expr floor = system.relative ? share_of(i) * rtol * system.PeakOf(i)
                                               : SettingOf(graph, Setting::kAtol);
            return floor + rtol * Abs(Expr{&graph, system.states[i]});
          }};
}

PointErrors Tolerances(SmoothSystem& system, double share) {
  return Tolerances(system, [&](std::size_t) { return system.Elapsed().Literal(share); });
}

Expr IsWhole(Expr p) { return Call(Op::kEqual, Call(Op::kFloor, p), p); }

Expr PowerOf(Expr base, Expr p) {
  return p.graph->AsConstant(p) == 0.5 ? Call(Op::kSqrt, base) : Call(Op::kPower, base, p);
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

// The layer of a direction must not move within a step, so its ε is taken at the variables' peaks.
// A variable on its own is known far better near zero, as one that drains is.
class DirectionLayers {
 public:
  explicit DirectionLayers(SmoothSystem& system)
      : system_(system), graph_(system.graph), tolerances_(Tolerances(system, 0)) {
    at_peaks_[system.Elapsed()] = near_rest_[system.Elapsed()] = graph_.Constant(0);
    for (std::size_t i = 0; i < system.states.size(); ++i) {
      at_peaks_[system.states[i]] = system.PeakOf(i);
      near_rest_[system.states[i]] = kDrainShare * system.PeakOf(i);
    }
  }

  // The sum of squares, with each component at the edge of its layer.
  Expr SquaredWidth(Expr sum, std::span<const Expr> components) {
    expr::NodeMap widths;
    for (const Expr w : components) {
      // At its peak a component such as tanh(u) has no slope to carry a tolerance.
      const Expr tolerance =
          Max(tolerances_.ErrorOf(w), SettingOf(graph_, Setting::kRtol) * Abs(w));
      const NodeId width = kDirectionTolerances * (kToleranceAtZero + tolerance);
      widths[w] = expr::Substitute(graph_, width, system_.IsMovingLeaf(w) ? near_rest_ : at_peaks_);
    }
    return {&graph_, expr::Substitute(graph_, sum, widths)};
  }

 private:
  SmoothSystem& system_;
  Graph& graph_;
  PointErrors tolerances_;
  expr::NodeMap at_peaks_;
  expr::NodeMap near_rest_;
};

}  // namespace

bool IsRoot(const Graph& graph, NodeId id) {
  if (graph[id].op != Op::kPower) return graph[id].op == Op::kSqrt;
  const std::optional<double> literal = graph.AsConstant(graph.operand(id, 1));
  return graph[graph.operand(id, 0)].varies &&
         (!literal || (*literal > 0 && *literal != std::rint(*literal)));
}

Root::Root(Graph& graph, std::span<const NodeId> operands)
    : base{&graph, operands[0]},
      exponent{&graph, operands.size() == 1 ? graph.Constant(0.5) : operands[1]} {}

// A structure has made literals of the whole exponents that are constant scalars.
Expr Root::WhereFractional(Expr value, Expr otherwise) const {
  if (!(*base.graph)[exponent].varies && exponent.size() == kScalar) return value;
  return Select(IsWhole(exponent), otherwise, value);
}

Expr Root::Clamped() const {
  return PowerOf(WhereFractional(Max(base, base.Literal(0)), base), exponent);
}

Expr Root::ClampedWithin(PointErrors& tolerances) const {
  const Expr depth = kTolerancesBelowEdge * tolerances.ErrorOf(base);
  const Expr in_layer = Call(Op::kAnd, IsNegative(base), Call(Op::kLessEqual, -base, depth));
  const Expr clamped = Select(in_layer, Max(base, base.Literal(0)), base);
  return PowerOf(Select(IsWhole(exponent), base, clamped), exponent);
}

void RegulariseDirections(SmoothSystem& system, std::span<NodeId* const> others) {
  Graph& graph = system.graph;
  const std::vector<NodeId> nodes = expr::NodesNeededBy(graph, system.rates);
  std::optional<DirectionLayers> layers;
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
    if (!IsOnlyADirection(graph, nodes, system.rates, id, *components)) continue;
    if (!layers) layers.emplace(system);
    widths[id] = layers->SquaredWidth(sum, *components);
  }
  if (widths.empty()) return;
  system.has_directions = true;
  const auto rule = [&](NodeId id, std::span<const NodeId> operands) {
    if (!widths.contains(id)) return kNoNode;
    std::vector<NodeId> away(operands.begin(), operands.end());
    // A guard that lies between -1 and 1 has a tolerance that suits it, whatever the units.
    const Expr sum{&graph, operands[0]};
    const Expr width{&graph, widths.at(id)};
    away[0] = Select(IsNegative((sum - width) / (sum + width)), width, sum);
    return graph.Rebuild(graph[id], away);
  };
  expr::NodeMap known;
  system.rates = expr::Rewrite(graph, graph, system.rates, known, rule);
  for (NodeId* const other : others) *other = expr::Substitute(graph, *other, known, rule);
}

// The layer is as thin as the step's own tolerances, so that a small variable keeps its digits.
void RegulariseRoots(SmoothSystem& system, bool has_tangents) {
  Graph& graph = system.graph;
  PointErrors tolerances =
      Tolerances(system, [&](std::size_t i) { return Expr{&graph, system.drain_shares[i]}; });
  std::vector<NodeId> roots = system.rates;
  roots.insert(roots.end(), system.residuals.begin(), system.residuals.end());
  const expr::NodeSet moving = system.Moving(roots);
  expr::NodeMap as_divisor;
  const auto rule = [&](NodeId id, std::span<const NodeId> operands) -> NodeId {
    if (graph[id].op == Op::kDivide && as_divisor.contains(graph.operand(id, 1))) {
      return graph.Make(Op::kDivide, {operands[0], as_divisor.at(graph.operand(id, 1))});
    }
    if (!IsRoot(graph, id) || !moving.contains(graph.operand(id, 0))) return kNoNode;
    const auto [base, p] = Root(graph, operands);
    const Expr is_steep = Call(Op::kAnd, IsNegative(-p), IsNegative(-1.0 + p));
    if (is_steep.IsZero() || moving.contains(Root(graph, graph.operands(id)).exponent)) {
      return kNoNode;
    }
    as_divisor[id] = graph.Rebuild(graph[id], operands);
    // The Jacobian of a tangent has the second derivative, which must not overflow.
    const double least = has_tangents ? kToleranceAtZero : kLeastTolerance;
    const Expr width = least + tolerances.ErrorOf({&graph, graph.operand(id, 0)});
    return Select(is_steep, base, p.Literal(1)) *
           Call(Op::kPower, Select(is_steep, Max(base, width), base), p - is_steep);
  };
  expr::NodeMap known;
  system.rates = expr::Rewrite(graph, graph, system.rates, known, rule);
  system.residuals = expr::Rewrite(graph, graph, system.residuals, known, rule);
}

// A base still carries the errors that its variables gathered while they were large.
void ClampRootsAtPoints(SmoothSystem& system, std::span<NodeId* const> places,
                        const expr::NodeSet& guarded, expr::NodeMap known) {
  Graph& graph = system.graph;
  PointErrors tolerances = Tolerances(system, kShareOfPeak);
  const auto rule = [&](NodeId id, std::span<const NodeId> operands) -> NodeId {
    if (!graph[id].varies || !IsRoot(graph, id)) return kNoNode;
    const Root root(graph, operands);
    return guarded.contains(id) ? root.Clamped() : root.ClampedWithin(tolerances);
  };
  for (NodeId* const place : places) *place = expr::Substitute(graph, *place, known, rule);
}

}  // namespace malkus::codegen
