#include "server/engine/codegen/rewrite/smooth_system.h"

#include <algorithm>
#include <limits>

#include "server/engine/codegen/rewrite/algebra.h"
#include "server/engine/codegen/rewrite/freeze.h"
#include "server/engine/codegen/rewrite/propagation.h"
#include "server/engine/codegen/rewrite/singular_points.h"
#include "server/engine/codegen/rewrite/sliding.h"
#include "server/engine/codegen/rewrite/timed_conditions.h"
#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/expr/differentiate.h"

namespace malkus::codegen {
namespace {

// Scalars come first, so that they lie side by side.
void PlaceStates(const Structure& structure, SmoothSystem& system) {
  std::vector<Block>& variables = system.point.variables;
  for (const NodeId rate : structure.rates) variables.push_back({0, structure.graph.size(rate)});
  if (variables.empty()) variables.emplace_back();
  for (const bool scalars : {true, false}) {
    for (Block& each : variables) {
      if ((each.size == kScalar) == scalars) each.offset = system.point.state.Add(each.size);
    }
  }
  for (const Block& each : variables) {
    system.states.push_back(
        Load(system.graph, {Buffer::kPoint, PointLayout::kState + each.offset}, each.size));
  }
}

// Values at a point need no switches, but a root's base may be negative by the solver's error.
void ForgiveRounding(SmoothSystem& system, std::span<NodeId* const> places, const Freezer& freezer,
                     expr::NodeMap values) {
  Graph& graph = system.graph;
  PointErrors tolerances(system, [&](std::size_t i) {
    const Block& variable = system.point.variables[i];
    const Expr rtol = SettingOf(graph, Setting::kRtol);
    const Expr peak = Load(graph, system.point.Peaks() + variable.offset, variable.size);
    return (system.relative ? kShareOfPeak * rtol * peak : SettingOf(graph, Setting::kAtol)) +
           rtol * Abs(Expr{&graph, system.states[i]});
  });
  const auto rule = [&](NodeId id, std::span<const NodeId> operands) -> NodeId {
    if (!graph[id].varies || !IsRoot(graph, id)) return kNoNode;
    const Expr root = ClampedRoot(graph, id, operands);
    if (freezer.IsAlwaysGuarded(id)) return root;
    const Expr base{&graph, operands[0]};
    const Expr is_outside = IsNegative(base + kTolerancesBelowEdge * tolerances.ErrorOf(base));
    return Select(WhereFractional(graph, operands, is_outside, base.Literal(0)),
                  base.Literal(std::numeric_limits<double>::quiet_NaN()), root);
  };
  for (NodeId* const place : places) {
    expr::Rewrite(graph, graph, {place, 1}, values, rule);
    *place = values.at(*place);
  }
}

std::vector<int> FieldSizes(const SmoothSystem& system) {
  std::vector<int> sizes;
  for (const NodeId id : system.Moving(system.rates)) {
    const expr::Node node = system.graph[id];
    const bool shifts = node.op == Op::kRoll || node.op == Op::kGather;
    if (shifts && node.size != kScalar && system.graph[system.graph.operand(id, 0)].varies &&
        std::ranges::count(sizes, node.size) == 0) {
      sizes.push_back(node.size);
    }
  }
  return sizes;
}

}  // namespace

bool SmoothSystem::IsMovingLeaf(NodeId id) const {
  if (graph[id].op != Op::kInput) return false;
  const Address address = AddressOf(graph[id]);
  return address.buffer == Buffer::kPoint && address.offset < point.Floors().offset;
}

expr::NodeSet SmoothSystem::Moving(std::span<const NodeId> roots) const {
  return expr::Dependents(graph, roots, [this](NodeId id) { return IsMovingLeaf(id); });
}

SmoothSystem Smooth(const Structure& structure, bool sliding, bool relative) {
  SmoothSystem system{.relative = relative};
  Graph& graph = system.graph;
  PlaceStates(structure, system);
  Algebra algebra(structure, graph, system.Elapsed(), system.states);
  system.time = algebra.time();

  for (const NodeId rate : structure.rates) system.rates.push_back(algebra.Translate(rate));
  system.rates.resize(system.states.size(), graph.Constant(0));
  system.events = structure.events;
  std::vector<NodeId> conditions;
  std::vector<NodeId*> at_points;
  for (engine::Event& event : system.events) {
    event.every = algebra.Translate(event.every);
    if (event.when != kNoNode) {
      const NodeId when = algebra.Translate(event.when);
      const bool is_condition = expr::IsCondition(graph[when].op);
      conditions.push_back(is_condition ? when
                                        : graph.Make(Op::kNotEqual, {when, graph.Constant(0)}));
    }
    for (engine::Assignment& each : event.set) {
      each.value = algebra.Translate(each.value);
      at_points.push_back(&each.value);
    }
  }
  for (const NodeId column : structure.columns) system.columns.push_back(algebra.Translate(column));
  for (NodeId& column : system.columns) at_points.push_back(&column);

  system.field_sizes = FieldSizes(system);
  system.drain_shares = FindDrainShares(system);
  SoftenDirections(system, at_points);
  Freezer freezer(system, algebra);
  system.rates = freezer.FreezeRates(system.rates);
  conditions = FreezeAllButTimed(system, conditions, freezer);
  auto condition = conditions.begin();
  for (engine::Event& event : system.events) {
    if (event.when != kNoNode) event.when = *condition++;
  }

  // While the state slides, a force such as friction is recorded as the mix that holds it there.
  expr::NodeMap mixed;
  if (sliding) {
    expr::NodeMap shared;
    std::vector<NodeId> roots;
    for (const NodeId* place : at_points) roots.push_back(*place);
    for (const NodeId id : expr::NodesNeededBy(graph, roots)) {
      const auto frozen = freezer.frozen_rates().find(id);
      if (frozen != freezer.frozen_rates().end() && frozen->second != id) shared.insert(*frozen);
    }
    mixed = AllowSliding(system, shared);
  }
  ForgiveRounding(system, at_points, freezer, std::move(mixed));
  return system;
}

Expr Magnitude(Expr x, expr::NodeMap& known) {
  Graph& graph = *x.graph;
  expr::Rewrite(graph, graph, {&x.id, 1}, known, [&](NodeId id, std::span<const NodeId> of) {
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
  });
  return {&graph, known.at(x.id)};
}

}  // namespace malkus::codegen
