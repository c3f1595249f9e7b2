#include "server/engine/codegen/rewrite/sliding.h"

#include <algorithm>
#include <map>
#include <utility>

#include "server/engine/expr/differentiate.h"

namespace malkus::codegen {
namespace {

using expr::NodeMap;
using expr::NodeSet;

// Each switch costs a pass over the rates. Past this much work, the remaining ones cannot slide.
constexpr std::int64_t kMostNodeVisits = 20'000'000;
// Elimination is cubic in the number of coupled switches. Beyond this they count as independent.
constexpr std::size_t kMostCoupled = 32;

struct Slider {
  Switch* along;
  Expr sliding;
  Expr lambda;  // A stand-in until the mix is known.
};

// The mode of a switch, read off its guard.
NodeId ModeAtPoint(const Switch& each, Expr guard) {
  switch (each.kind) {
    case Switch::Kind::kSign:
      return Call(Op::kSign, guard);
    case Switch::Kind::kInteger:
      return Call(Op::kFloor, guard);
    case Switch::Kind::kInterval:
      return Call(Op::kSearch, Expr{guard.graph, each.breakpoints}, guard);
    default:
      return each.mode;
  }
}

// The modes on the lower side of a switch. Switches that read it, as in clamp(u + sign(s), -1, 1),
// have modes for the upper side only, so below they are taken as they stand at each point.
NodeMap ModesBelow(SmoothSystem& system, const Switch& along) {
  Graph& graph = system.graph;
  const double step = along.kind == Switch::Kind::kSign ? 2 : 1;
  NodeMap modes = {{along.mode, (-step + Expr{&graph, along.mode}).id}};
  NodeMap below = modes;
  for (const Switch& each : system.switches) {
    if (each.offset <= along.offset || each.kind == Switch::Kind::kLeader) continue;
    const NodeId guard = expr::Substitute(graph, each.guard, below);
    if (guard == each.guard) continue;
    modes[each.mode] = below[each.mode] = ModeAtPoint(each, {&graph, guard});
  }
  return modes;
}

// Mixing commutes with affine operations, so it is done at the last operation that is not. There
// the elements of an array are still apart, and each can have its own λ.
void Mix(SmoothSystem& system, const Slider& slider, std::vector<NodeId>& roots) {
  Graph& graph = system.graph;
  NodeMap below = ModesBelow(system, *slider.along);
  const NodeSet dependents =
      expr::Dependents(graph, roots, [&](NodeId id) { return below.contains(id); });
  NodeMap mixed;
  roots = expr::Rewrite(graph, graph, roots, mixed, [&](NodeId id, std::span<const NodeId>) {
    const Expr above{&graph, id};
    if (!dependents.contains(id)) return id;
    const bool fits = slider.lambda.size() == kScalar || slider.lambda.size() == above.size();
    if (!fits || IsAffineStep(graph, id, dependents)) return kNoNode;
    const Expr lower{&graph, expr::Substitute(graph, id, below)};
    return Select(slider.sliding, lower + slider.lambda * (above - lower), above).id;
  });
}

NodeMap Flow(SmoothSystem& system, std::span<const NodeId> rates) {
  NodeMap flow = {{system.Elapsed().id, system.graph.Constant(1)}};
  for (std::size_t i = 0; i < system.states.size(); ++i) flow[system.states[i]] = rates[i];
  return flow;
}

// The switches whose own mode changes the rate of their guard.
std::vector<Slider> FindSliders(SmoothSystem& system) {
  Graph& graph = system.graph;
  const std::int64_t work = graph.node_count();
  std::vector<NodeId> guards;
  for (const Switch& each : system.switches) guards.push_back(each.guard);
  NodeMap flow = Flow(system, system.rates);
  for (const auto& each : system.unknowns) flow[each.value] = each.value;  // Any unknown stands in.
  const std::vector<NodeId> speeds = expr::Differentiate(graph, guards, flow);
  const std::vector<NodeId> steering = expr::NodesNeededBy(graph, NodesAt(system.Frozen()));
  std::vector<Slider> sliders;
  std::int64_t visits = 0;
  for (std::size_t i = 0; i < guards.size() && visits < kMostNodeVisits; ++i) {
    Switch& each = system.switches[i];
    if (each.role != Switch::Role::kJump) continue;
    const std::vector<NodeId> needed = expr::NodesNeededBy(graph, {&speeds[i], 1});
    visits += std::ssize(needed);
    const auto is_needed = [&](NodeId id) { return std::ranges::binary_search(needed, id); };
    if (!is_needed(each.mode) &&
        !(std::ranges::binary_search(steering, each.mode) &&
          std::ranges::any_of(system.unknowns, is_needed, &SmoothSystem::Unknown::value))) {
      continue;
    }
    visits += work;
    const Address flag = system.point.Of(PointLayout::PerGuard::kSliding) + each.offset;
    const Address lambda = system.unknowns.empty() ? flag + system.point.guards.size()
                                                   : system.point.Added() + each.offset;
    sliders.push_back({&each, Load(graph, flag, each.size), Load(graph, lambda, each.size)});
  }
  return sliders;
}

// speed + Σ slopes[k] λ_k = 0. A switch that does not slide has the equation 1/2 - λ = 0.
struct Balance {
  Expr speed;
  std::map<std::size_t, Expr> slopes;
};

Balance BalanceOf(std::span<const Slider> sliders, std::size_t own, Expr speed, NodeMap& at_zero) {
  Graph& graph = *speed.graph;
  const Expr sliding = sliders[own].sliding;
  const auto where_sliding = [&](NodeId x, double otherwise) {
    return Select(sliding, {&graph, expr::Substitute(graph, x, at_zero)}, speed.Literal(otherwise));
  };
  Balance balance{where_sliding(speed, 0.5)};
  for (std::size_t k = 0; k < sliders.size(); ++k) {
    const Expr lambda = sliders[k].lambda;
    if (k != own && (sliders.size() > kMostCoupled || lambda.size() != speed.size())) continue;
    const NodeMap direction = {{lambda.id, Broadcast(lambda.Literal(1), lambda.size()).id}};
    const NodeId slope = expr::Differentiate(graph, {&speed.id, 1}, direction)[0];
    if (k == own || graph.AsConstant(slope) != 0.0) {
      balance.slopes.emplace(k, where_sliding(slope, k == own ? -1 : 0));
    }
  }
  return balance;
}

// Gaussian elimination with no pivoting: every pivot of an attracting intersection is negative.
// Sets each switch's mix, and returns the λs by their stand-ins.
NodeMap SolveBalances(std::span<const Slider> sliders, std::vector<Balance> rows) {
  std::vector<Expr> attracts;
  for (std::size_t j = 0; j < rows.size(); ++j) {
    Expr& pivot = rows[j].slopes.at(j);
    attracts.push_back(IsNegative(pivot));
    pivot = Select(attracts[j], pivot, pivot.Literal(-1));
    for (std::size_t i = j + 1; i < rows.size() && rows.size() <= kMostCoupled; ++i) {
      const auto entry = rows[i].slopes.extract(j);
      if (entry.empty()) continue;
      const Expr factor = entry.mapped() / pivot;
      rows[i].speed = rows[i].speed - factor * rows[j].speed;
      for (const auto& [k, slope] : rows[j].slopes) {
        if (k == j) continue;
        Expr& target = rows[i].slopes.try_emplace(k, pivot.Literal(0)).first->second;
        target = target - factor * slope;
      }
    }
  }
  NodeMap lambdas;
  for (std::size_t j = rows.size(); j-- > 0;) {
    Expr rest = rows[j].speed;
    for (const auto& [k, slope] : rows[j].slopes) {
      if (k != j) rest = rest + slope * Expr{rest.graph, lambdas.at(sliders[k].lambda.id)};
    }
    const Expr lambda = -rest / rows[j].slopes.at(j);
    lambdas[sliders[j].lambda.id] = lambda;
    sliders[j].along->mix = Select(attracts[j], lambda, lambda.Literal(2));
  }
  return lambdas;
}

// A scalar variable that slides along a constant stands exactly still, with no rounding noise.
void HoldStill(SmoothSystem& system, const Slider& slider) {
  Expr guard{&system.graph, slider.along->guard};
  if (guard.op() == Op::kSubtract || guard.op() == Op::kAdd) {
    const auto is_fixed = [&](int i) { return !system.graph[guard.operand(i)].varies; };
    if (is_fixed(0) || is_fixed(1)) guard = guard.operand(is_fixed(0) ? 1 : 0);
  }
  const auto state = std::ranges::find(system.states, guard.id);
  if (state == system.states.end() || slider.along->size != kScalar) return;
  NodeId& rate = system.rates[state - system.states.begin()];
  rate = Select(slider.sliding, guard.Literal(0), {&system.graph, rate});
}

// Puts the λs in place of their stand-ins.
void Eliminate(SmoothSystem& system, std::span<const Slider> sliders,
               std::span<const NodeId> guards, std::span<NodeId* const> places) {
  Graph& graph = system.graph;
  NodeMap at_zero;
  for (const Slider& slider : sliders)
    at_zero[slider.lambda.id] = Broadcast(slider.lambda.Literal(0), slider.lambda.size());
  const std::vector<NodeId> speeds = expr::Differentiate(graph, guards, Flow(system, system.rates));
  std::vector<Balance> rows;
  for (std::size_t j = 0; j < sliders.size(); ++j) {
    rows.push_back(BalanceOf(sliders, j, {&graph, speeds[j]}, at_zero));
  }
  const bool independent =
      std::ranges::all_of(rows, [](const Balance& row) { return row.slopes.size() == 1; });
  NodeMap lambdas = SolveBalances(sliders, std::move(rows));
  for (NodeId* const place : places) *place = expr::Substitute(graph, *place, lambdas);
  if (!independent || sliders.size() > kMostCoupled) return;
  for (const Slider& slider : sliders) HoldStill(system, slider);
}

// A guard that slides is continuous in every λ, so the unknowns' rates may take the λs as constant.
void AddAsUnknowns(SmoothSystem& system, std::span<const Slider> sliders,
                   std::span<const NodeId> guards) {
  Graph& graph = system.graph;
  const PointLayout& point = system.point;
  const auto add = [&](Expr value) {
    const Address noise = AddressOf(graph[value]) + point.added_places();
    system.unknowns.push_back({value, Load(graph, noise, value.size())});
  };
  NodeMap flow = Flow(system, system.rates);
  const std::vector<NodeId> needed = expr::NodesNeededBy(graph, guards);
  const auto is_needed = [&](NodeId id) { return std::ranges::binary_search(needed, id); };
  if (std::ranges::any_of(system.unknowns, is_needed, &SmoothSystem::Unknown::value)) {
    const Address rates = point.Added() + (point.guards.size() - point.unknown_values[0].offset);
    for (std::size_t i = 0; const auto [offset, size] : point.unknown_values) {
      add(Load(graph, rates + offset, size));
      flow[system.unknowns[i++].value] = system.unknowns.back().value;
    }
    std::ranges::copy(expr::Differentiate(graph, system.residuals, flow),
                      std::back_inserter(system.residuals));
  }
  const std::vector<NodeId> speeds = expr::Differentiate(graph, guards, flow);
  for (std::size_t j = 0; const Slider& slider : sliders) {
    add(slider.lambda);
    system.residuals.push_back(Select(slider.sliding, {&graph, speeds[j++]}, -0.5 + slider.lambda));
    slider.along->mix = slider.lambda;
    HoldStill(system, slider);
  }
}

}  // namespace

NodeMap AllowSliding(SmoothSystem& system, const NodeMap& values) {
  const std::vector<Slider> sliders = FindSliders(system);
  std::vector<std::pair<NodeId, NodeId>> results(values.begin(), values.end());
  std::ranges::sort(results);
  std::vector<NodeId*> places = system.Frozen();
  for (auto& [key, value] : results) places.push_back(&value);
  std::vector<NodeId> roots = NodesAt(places);
  std::vector<NodeId> guards;
  for (const Slider& slider : sliders) {
    Mix(system, slider, roots);
    guards.push_back(slider.along->guard);
  }
  Assign(places, roots);
  system.unknowns.empty() ? Eliminate(system, sliders, guards, places)
                          : AddAsUnknowns(system, sliders, guards);
  NodeMap mixed;
  for (const auto& [key, value] : results) {
    if (value != values.at(key)) mixed[key] = value;
  }
  return mixed;
}

}  // namespace malkus::codegen
