#include "server/engine/codegen/rewrite/smooth_system.h"

#include <algorithm>
#include <cmath>

#include "server/engine/codegen/rewrite/algebra.h"
#include "server/engine/codegen/rewrite/freeze.h"
#include "server/engine/codegen/rewrite/singular_points.h"
#include "server/engine/codegen/rewrite/sliding.h"
#include "server/engine/codegen/rewrite/timed_conditions.h"
#include "server/engine/codegen/rewrite/tolerances.h"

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
  RegulariseDirections(system, at_points);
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
  ClampRootsAtPoints(system, at_points, freezer.guarded_roots(), std::move(mixed));
  return system;
}

bool IsAffineStep(const Graph& graph, NodeId id, const expr::NodeSet& moving) {
  const auto moves = [&](int i) { return moving.contains(graph.operand(id, i)); };
  switch (graph[id].op) {
    case Op::kAdd:
    case Op::kSubtract:
    case Op::kNegate:
    case Op::kBroadcast:
    case Op::kArray:
    case Op::kElement:
    case Op::kRoll:
    case Op::kSum:
      return true;
    case Op::kMultiply:
      return !moves(0) || !moves(1);
    case Op::kDivide:
    case Op::kGather:
      return !moves(1);
    case Op::kSelect:
      return !moves(0);
    default:
      return false;
  }
}

bool HasPolesOrEdges(const Graph& graph, NodeId id) {
  const Op op = graph[id].op;
  if (op == Op::kConstant) return !std::isfinite(*graph.AsConstant(id));
  if (op == Op::kDivide) return graph[graph.operand(id, 1)].varies;
  return expr::TraitsOf(op).domain != expr::Traits::Domain::kEverywhere;
}

}  // namespace malkus::codegen
