#include "server/engine/codegen/rewrite/smooth_system.h"

#include <algorithm>
#include <cmath>

#include "server/engine/codegen/rewrite/algebra.h"
#include "server/engine/codegen/rewrite/freeze.h"
#include "server/engine/codegen/rewrite/singular_points.h"
#include "server/engine/codegen/rewrite/sliding.h"
#include "server/engine/codegen/rewrite/tangent_equations.h"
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

// Gives the unknowns, the held values and the delays their places, and binds the leaves.
void PlaceOthers(const Structure& structure, int history_order, SmoothSystem& system,
                 Algebra& algebra) {
  PointLayout& point = system.point;
  const auto load = [&](std::int64_t offset, int size) {
    return Load(system.graph, {Buffer::kPoint, offset}, size);
  };
  const auto place = [&](int size) { return point.Fixed().offset + point.fixed.Add(size); };
  for (const int size : structure.unknown_sizes) {
    point.unknown_values.push_back(
        {PointLayout::kState + point.state.size() + point.unknowns.Add(size), size});
  }
  for (const auto [offset, size] : point.unknown_values) {
    algebra.Bind(Op::kUnknown, system.unknowns.size(), load(offset, size));
    system.unknowns.push_back({load(offset, size), load(place(size), size)});
  }
  const auto add = [&](Op leaf, int size, std::vector<Block>& blocks) {
    blocks.push_back({place(size), size});
    algebra.Bind(leaf, blocks.size() - 1, load(blocks.back().offset, size));
  };
  for (const engine::Held& each : structure.held) add(Op::kHeld, each.size, point.held);
  for (const int size : structure.clock_sizes) add(Op::kTick, size, point.ticks);
  if (!point.held.empty()) point.tick_time = place(kScalar);

  std::vector<NodeId> signals;
  for (const engine::Delay& each : structure.delays) signals.push_back(each.signal);
  const expr::NodeSet moving = expr::Dependents(structure.graph, signals, [&](NodeId id) {
    const Op op = structure.graph[id].op;
    return op == Op::kTime || op == Op::kState || op == Op::kUnknown || op == Op::kDelayed;
  });
  for (const engine::Delay& each : structure.delays) {
    const int size = structure.graph.size(each.signal);
    PointLayout::Delay& at = point.delays.emplace_back(PointLayout::Delay{
        size, {}, place(size), place(size), place(size), place(size), place(size), place(size)});
    const int order = each.lag != kNoNode && moving.contains(each.signal) ? history_order : 0;
    for (int k = 0; k <= order; ++k) at.coefficients.push_back(place(size));
    const Expr lag{&system.graph, algebra.Translate(each.lag)};
    Expr value = system.History(system.delays.size(), lag);
    if (each.before != kNoNode)
      value =
          Select(load(at.is_early, size), {&system.graph, algebra.Translate(each.before)}, value);
    algebra.Bind(Op::kDelayed, system.delays.size(), value);
    system.delays.push_back({value, kNoNode, lag, lag});
  }
  for (std::size_t i = 0; i < signals.size(); ++i)
    system.delays[i].signal = algebra.Translate(signals[i]);
  for (const NodeId each : structure.residuals) system.residuals.push_back(algebra.Translate(each));
  for (const engine::Clock& each : structure.clocks)
    system.clocks.push_back({"", algebra.Translate(each.period), algebra.Translate(each.offset)});
  if (point.held.empty()) return;
  // The time of a tick is given exactly, since t >= 0.8 should hold at 0.7 + 0.1.
  expr::NodeMap at_tick = {{algebra.time(), load(point.tick_time, kScalar).id}};
  for (const engine::Held& each : structure.held)
    system.next_held.push_back(
        expr::Substitute(system.graph, algebra.Translate(each.next), at_tick));
  system.predictors = structure.predictors;
  for (engine::Predictor& each : system.predictors) {
    for (std::int64_t i = 0; i < each.first_given + std::ssize(each.given); ++i) {
      algebra.Bind(Op::kInput, engine::Predictor::Argument(i),
                   Load(system.graph, {Buffer::kWindow, i}));
    }
    for (NodeId& node : each.given)
      node = expr::Substitute(system.graph, algebra.Translate(node), at_tick);
    for (std::vector<NodeId>& function : each.functions) {
      for (NodeId& node : function) node = algebra.Translate(node);
    }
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
  const std::int64_t added = address.offset - point.Added().offset;
  return address.buffer == Buffer::kPoint &&
         (address.offset < point.Floors().offset || (added >= 0 && added < point.added_places()));
}

Expr SmoothSystem::History(std::size_t delay, NodeId lag) {
  const PointLayout::Delay& at = point.delays[delay];
  const auto load = [&](std::int64_t offset) {
    return Load(graph, {Buffer::kPoint, offset}, at.size);
  };
  Expr value = load(at.coefficients.back());
  for (auto k = std::ssize(at.coefficients) - 2; k >= 0; --k)
    value = load(at.coefficients[k]) + ((Elapsed() - load(at.origin)) - Expr{&graph, lag}) * value;
  return value;
}

std::vector<NodeId*> SmoothSystem::Frozen() {
  std::vector<NodeId*> places;
  for (NodeId& rate : rates) places.push_back(&rate);
  for (NodeId& residual : residuals) places.push_back(&residual);
  for (Delay& each : delays) {
    if (each.lag != kNoNode) places.insert(places.end(), {&each.signal, &each.lag});
  }
  return places;
}

expr::NodeSet SmoothSystem::Moving(std::span<const NodeId> roots) const {
  return expr::Dependents(graph, roots, [this](NodeId id) { return IsMovingLeaf(id); });
}

SmoothSystem Smooth(const Structure& structure, bool sliding, bool relative, int history_order,
                    TimedConditions timed) {
  SmoothSystem system{.relative = relative};
  Graph& graph = system.graph;
  PlaceStates(structure, system);
  Algebra algebra(structure, graph, system.Elapsed(), system.states);
  system.time = algebra.time();
  PlaceOthers(structure, history_order, system, algebra);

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
    for (engine::Assignment& each : event.set) at_points.push_back(&each.value);
    for (engine::Assignment& each : event.scale) at_points.push_back(&each.value);
    for (NodeId* const place : {&event.delay, &event.priority, &event.lot}) {
      if (*place != kNoNode) at_points.push_back(place);
    }
  }
  for (NodeId* const place : at_points) *place = algebra.Translate(*place);
  for (const NodeId column : structure.columns) system.columns.push_back(algebra.Translate(column));
  for (NodeId& column : system.columns) at_points.push_back(&column);
  for (NodeId& next : system.next_held) at_points.push_back(&next);
  for (engine::Predictor& each : system.predictors) {
    for (NodeId& given : each.given) at_points.push_back(&given);
  }
  for (SmoothSystem::Delay& each : system.delays) {
    at_points.push_back(&each.value);
    if (each.lag == kNoNode) at_points.push_back(&each.signal);
  }

  system.field_sizes = FieldSizes(system);
  system.drain_shares = FindDrainShares(system);
  RegulariseDirections(system, at_points);
  Freezer freezer(system, algebra);
  const std::vector<NodeId*> frozen_places = system.Frozen();
  Assign(frozen_places, freezer.FreezeRates(NodesAt(frozen_places)));
  conditions = timed == TimedConditions::kQueued ? FreezeAllButTimed(system, conditions, freezer)
                                                 : freezer.FreezeConditions(conditions);
  auto condition = conditions.begin();
  for (engine::Event& event : system.events) {
    if (event.when != kNoNode) event.when = *condition++;
  }

  system.point.tangent_places = PlacesForTangentsOfUnknowns(system, structure.tangents.count());

  // While the state slides, a force such as friction is recorded as the mix that holds it there.
  expr::NodeMap mixed;
  if (sliding) {
    expr::NodeMap shared;
    for (const NodeId id : expr::NodesNeededBy(graph, NodesAt(at_points))) {
      const auto frozen = freezer.frozen_rates().find(id);
      if (frozen != freezer.frozen_rates().end() && frozen->second != id) shared.insert(*frozen);
    }
    mixed = AllowSliding(system, shared);
  }
  ClampRootsAtPoints(system, at_points, freezer.guarded_roots(), std::move(mixed));
  return system;
}

bool HasPolesOrEdges(const Graph& graph, NodeId id) {
  const Op op = graph[id].op;
  if (op == Op::kConstant) return !std::isfinite(*graph.AsConstant(id));
  if (op == Op::kDivide) return graph[graph.operand(id, 1)].varies;
  return expr::TraitsOf(op).domain != expr::Traits::Domain::kEverywhere;
}

}  // namespace malkus::codegen
