#include "server/analysis/control/equilibria/statics.h"

#include <algorithm>
#include <map>

#include "server/analysis/control/equilibria/ordinary.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/expr.h"
#include "server/engine/expr/rewrite.h"
#include "server/language/flatten/recorded_value.h"
#include "server/language/flatten/sampling.h"

namespace malkus::control {
namespace {

using expr::Expr;
using expr::NodeId;
using expr::Op;

// The nodes that the variables and the columns depend on, at any remove in time.
expr::NodeSet NodesThatMatter(engine::System& system) {
  std::vector<NodeId> roots = OfEachVariable(system, &engine::Variable::rate);
  for (const engine::Named& column : system.columns) roots.push_back(column.node);
  for (const engine::Event& event : system.events) {
    for (const engine::Assignment& each : event.set) {
      if (event.every != expr::kNoNode) roots.push_back(each.value);
    }
  }
  for (int i = 0; i < std::ssize(system.held); ++i) {
    if (system.held[i].path.starts_with(language::PathOfUpdate("")))
      roots.push_back(system.graph.Leaf(Op::kHeld, i, system.held[i].size));
  }
  expr::NodeSet needed;
  bool has_unknowns = false;
  while (!roots.empty()) {
    const std::vector<NodeId> nodes =
        expr::NodesNeededBy(system.graph, roots, [&](NodeId id) { return needed.contains(id); });
    roots.clear();
    for (const NodeId id : nodes) {
      if (!needed.insert(id).second) continue;
      const expr::Node node = system.graph[id];
      if (node.op == Op::kHeld) roots.push_back(system.held[node.payload].next);
      if (node.op == Op::kDelayed) {
        const engine::Delay& delay = system.delays[node.payload];
        roots.insert(roots.end(), {delay.signal, delay.lag});
      }
      if (node.op == Op::kUnknown && !std::exchange(has_unknowns, true))
        roots.insert(roots.end(), system.residuals.begin(), system.residuals.end());
    }
  }
  return needed;
}

// The residuals, in the sizes of the unknowns.
std::vector<NodeId> ResidualOfEach(engine::System& system) {
  expr::Graph& graph = system.graph;
  const auto size_of = [&](NodeId id) { return graph.size(id); };
  if (std::ranges::equal(system.residuals, system.unknowns, {}, size_of, &engine::Unknown::size))
    return system.residuals;
  const std::vector<NodeId> all = ScalarsOf(graph, system.residuals);
  std::vector<NodeId> residuals;
  for (std::size_t next = 0; const engine::Unknown& each : system.unknowns) {
    residuals.push_back(each.size == expr::kScalar
                            ? all[next]
                            : graph.Make(Op::kArray, std::span(all).subspan(next, each.size)));
    next += expr::ElementCount(each.size);
  }
  return residuals;
}

}  // namespace

Statics::Statics(const engine::System& given) : system(given) {
  expr::Graph& graph = system.graph;
  for (const engine::Variable& each : system.variables) variables += expr::ElementCount(each.size);
  if (IsOrdinary(system)) return;
  const expr::NodeSet needed = NodesThatMatter(system);
  expr::NodeMap map;
  const auto add = [&](NodeId leaf, std::string path, NodeId rate, NodeId initial, Index& count) {
    const int size = graph.size(leaf);
    map[leaf] = graph.State(static_cast<int>(system.variables.size()), size);
    system.variables.push_back({std::move(path), size, rate, graph.Broadcast(initial, size)});
    leaves.push_back(graph[leaf]);
    count += expr::ElementCount(size);
  };
  if (std::ranges::any_of(needed, [&](NodeId id) { return graph[id].op == Op::kUnknown; })) {
    const std::vector<NodeId> residuals = ResidualOfEach(system);
    for (int i = 0; const engine::Unknown& each : given.unknowns) {
      const NodeId leaf = graph.Leaf(Op::kUnknown, i, each.size);
      add(leaf, each.path, residuals[i++], AtStart(system, leaf), unknowns);
    }
  }
  for (int i = 0; const engine::Delay& each : given.delays) {
    const Expr leaf{&graph, graph.Leaf(Op::kDelayed, i++, graph.size(each.signal))};
    if (!needed.contains(leaf)) continue;
    add(leaf, "the delay in " + each.path, Expr{&graph, each.signal} - leaf,
        AtStart(system, each.before != expr::kNoNode ? each.before : each.signal), delayed);
    for (const NodeId lag : ScalarsOf(graph, {&each.lag, 1})) lags.push_back(lag);
  }
  std::map<int, int> first_beats;
  for (int i = 0; const engine::Held& each : given.held) {
    const Expr leaf{&graph, graph.Leaf(Op::kHeld, i++, each.size)};
    if (!needed.contains(leaf)) continue;
    add(leaf, each.path, Expr{&graph, each.next} - leaf, AtStart(system, each.initial), held);
    const engine::Clock& clock = given.clocks[each.clock];
    const int size = graph.size(clock.period);
    const auto [first, is_new] = first_beats.try_emplace(each.clock, std::ssize(beats));
    for (int e = 0; e < expr::ElementCount(each.size); ++e)
      beat_of_held.push_back(first->second + e % expr::ElementCount(size));
    if (!is_new) continue;
    const std::vector<double> periods = language::ConstantValues(given, clock.period);
    const std::vector<double> offsets = language::ConstantValues(given, clock.offset);
    const int parameter = static_cast<int>(system.parameters.size());
    system.parameters.push_back({clock.path, std::vector<double>(periods.size(), 1)});
    map[graph.Leaf(Op::kTick, each.clock, size)] = graph.Parameter(parameter, size);
    for (int e = 0; e < std::ssize(periods); ++e)
      beats.push_back({clock.path, periods[e], offsets[e], parameter, e});
  }
  system.unknowns.clear();
  system.residuals.clear();
  system.delays.clear();
  system.held.clear();
  system.clocks.clear();
  std::vector<NodeId*> places = PlacesOf(system);
  for (NodeId& lag : lags) places.push_back(&lag);
  expr::Assign(places, expr::Rewrite(graph, graph, expr::NodesAt(places), map));
}

}  // namespace malkus::control
