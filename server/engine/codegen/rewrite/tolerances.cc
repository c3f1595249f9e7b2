#include "server/engine/codegen/rewrite/tolerances.h"

#include <algorithm>

#include "server/engine/codegen/rewrite/singular_points.h"
#include "server/engine/expr/differentiate.h"

namespace malkus::codegen {
namespace {

// Ahead of a front, a field's elements grow from next to nothing. To follow each through a hundred
// decades would take a hundred times the steps, so it begins to count at this share of the largest.
constexpr double kShareOfField = 1e-6;

// With a higher power, the last decades take a good part of the time.
constexpr double kHighestDrainingPower = 0.75;

// For each node that vanishes with one variable and reads no other, that variable's node.
expr::NodeMap SoleVariables(const SmoothSystem& system, std::span<const NodeId> nodes) {
  const Graph& graph = system.graph;
  expr::NodeMap sole;
  for (const NodeId state : system.states) sole[state] = state;
  for (const NodeId id : nodes) {
    if (expr::IsLeaf(graph[id].op)) continue;
    const auto of = [&](int i) {
      const auto known = sole.find(graph.operand(id, i));
      return known == sole.end() ? kNoNode : known->second;
    };
    // Of two operands that must both vanish.
    const auto common = [&](int i, int j) {
      if (graph.AsConstant(graph.operand(id, i)) == 0.0) return of(j);
      return graph.AsConstant(graph.operand(id, j)) == 0.0 || of(i) == of(j) ? of(i) : kNoNode;
    };
    const Op op = graph[id].op;
    NodeId variable = kNoNode;
    if (op == Op::kMultiply) {
      variable = of(0) == kNoNode || of(1) == kNoNode ? std::max(of(0), of(1)) : common(0, 1);
    } else if (op == Op::kAdd || op == Op::kSubtract || op == Op::kMin || op == Op::kMax) {
      variable = common(0, 1);
    } else if (op == Op::kSelect) {
      variable = common(1, 2);
    } else if (op == Op::kDivide || op == Op::kNegate || op == Op::kAbs || op == Op::kRoll ||
               op == Op::kElement) {
      variable = of(0);
    }
    if (variable != kNoNode) sole[id] = variable;
  }
  return sole;
}

// `values` has a node for each variable.
Expr OfBlock(SmoothSystem& system, std::span<const NodeId> values, Block block) {
  Graph& graph = system.graph;
  std::vector<NodeId> shares;
  for (std::size_t i = 0; i < system.states.size(); ++i) {
    const std::int64_t offset = system.point.variables[i].offset - block.offset;
    if (offset >= 0 && offset < block.count()) shares.push_back(values[i]);
  }
  const bool same = std::ranges::count(shares, shares[0]) == std::ssize(shares);
  return {&graph, same ? shares[0] : graph.Make(Op::kArray, shares)};
}

}  // namespace

std::vector<NodeId> FindDrainShares(SmoothSystem& system) {
  Graph& graph = system.graph;
  const std::vector<NodeId> nodes = expr::NodesNeededBy(graph, system.rates);
  const expr::NodeMap sole = SoleVariables(system, nodes);
  absl::flat_hash_map<NodeId, std::vector<NodeId>> roots_of;
  for (const NodeId id : nodes) {
    if (!graph[id].varies || !IsRoot(graph, id)) continue;
    if (const auto base = sole.find(graph.operand(id, 0)); base != sole.end()) {
      roots_of[base->second].push_back(id);
    }
  }
  std::vector<NodeId> shares(system.states.size(), graph.Constant(0));
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const auto roots = roots_of.find(system.states[i]);
    if (roots == roots_of.end()) continue;
    const std::vector<NodeId> needed = expr::NodesNeededBy(graph, {&system.rates[i], 1});
    for (const NodeId id : roots->second) {
      const Expr p = Root(graph, graph.operands(id)).exponent;
      if (graph[p].varies || !std::ranges::binary_search(needed, id)) continue;
      const Expr drains =
          Call(Op::kAnd, IsNegative(-p), Call(Op::kLessEqual, p, p.Literal(kHighestDrainingPower)));
      shares[i] = Max(Expr{&graph, shares[i]}, kDrainShare * Call(Op::kSmallest, drains));
    }
  }
  return shares;
}

Expr LeastFloor(SmoothSystem& system, Block block, Expr start) {
  Graph& graph = system.graph;
  const Expr rtol = SettingOf(graph, Setting::kRtol);
  Expr at_first = start.Literal(kToleranceAtZero);
  const auto is_block = [&](Block each) {
    return each.offset == block.offset && each.size == block.size;
  };
  if (std::ranges::count(system.field_sizes, block.size) > 0 &&
      std::ranges::any_of(system.point.variables, is_block)) {
    const Expr now = Load(graph, {Buffer::kPoint, PointLayout::kState + block.offset}, block.size);
    at_first = at_first + kShareOfField * rtol * Call(Op::kLargest, Abs(now));
  }
  const Expr peak = Load(graph, system.point.Peaks() + block.offset, block.size);
  const Expr once_large =
      Select(Call(Op::kLess, at_first, rtol * peak), start.Literal(kLeastTolerance), at_first);
  const Expr floor = Select(start, once_large, at_first) +
                     OfBlock(system, system.drain_shares, block) * rtol * peak;
  if (system.tangent_floors.empty()) return floor;
  return floor + OfBlock(system, system.tangent_floors, block);
}

Expr Magnitude(Expr x, expr::NodeMap& known) {
  Graph& graph = *x.graph;
  const auto rule = [&](NodeId id, std::span<const NodeId> of) {
    const Expr node{&graph, id};
    const auto part = [&](int i) { return Expr{&graph, of[i]}; };
    if (!graph[id].varies) return Abs(node).id;
    switch (node.op()) {
      case Op::kAdd:
      case Op::kSubtract:
        return (part(0) + part(1)).id;
      case Op::kNegate:
        return of[0];
      case Op::kMultiply:
        if (!graph[node.operand(0)].varies || !graph[node.operand(1)].varies) {
          return (part(0) * part(1)).id;
        }
        return (part(0) * Abs(node.operand(1)) + Abs(node.operand(0)) * part(1)).id;
      case Op::kDivide:
        return (part(0) / Abs(node.operand(1))).id;
      default:
        const NodeId rearranged = expr::ApplyRearrangement(graph, id, of);
        return graph.Broadcast(rearranged != kNoNode ? rearranged : Abs(node).id, node.size());
    }
  };
  return {&graph, expr::Substitute(graph, x, known, rule)};
}

}  // namespace malkus::codegen
