#include "server/engine/codegen/lanes/admission.h"

#include <algorithm>

namespace malkus::codegen::lanes {
namespace {

// Every order and every element is code of its own. This is about a second of code generation.
constexpr std::int64_t kMostOperations = 16000;
// The search for a guard's exit, in orders of a series.
constexpr int kCostOfGuard = 30;

std::vector<NodeId> Watched(const Structure& structure) {
  std::vector<NodeId> watched = structure.rates;
  for (const engine::Event& event : structure.events) watched.push_back(event.when);
  return watched;
}

// See DelayLines. What a delay gives before the start must not depend on itself, through a tick.
bool HasOnlyHeldDelays(const Structure& structure) {
  const Graph& graph = structure.graph;
  const auto reads = [&](std::span<const NodeId> roots, const auto& is_leaf) {
    return std::ranges::any_of(expr::NodesNeededBy(graph, roots),
                               [&](NodeId id) { return is_leaf(graph[id]); });
  };
  std::vector<NodeId> next;
  for (const engine::Held& each : structure.held) next.push_back(each.next);
  const auto is_early = [&](expr::Node node) {
    return node.op == Op::kDelayed && structure.delays[node.payload].before == kNoNode;
  };
  return !reads(next, is_early) &&
         std::ranges::none_of(structure.delays, [&](const engine::Delay& each) {
           const bool is_lagged = each.lag != kNoNode;
           return (is_lagged && graph[each.lag].varies) ||
                  reads({&each.signal, 1}, [&](expr::Node node) {
                    return node.op == Op::kDelayed ||
                           (is_lagged && (node.op == Op::kState || node.op == Op::kTime));
                  });
         });
}

std::int64_t CountOperations(const Structure& structure, int order) {
  const Graph& graph = structure.graph;
  const auto count = [&](NodeId id) { return std::int64_t{expr::ElementCount(graph.size(id))}; };
  const auto varies = [&](NodeId id) { return graph[id].varies; };
  const std::vector<NodeId> expanded = Watched(structure);
  std::vector<NodeId> others = structure.columns;
  std::int64_t per_order = 0;
  std::int64_t once = 0;
  for (const NodeId rate : structure.rates) per_order += 8 * count(rate);
  for (const engine::Held& each : structure.held) others.push_back(each.next);
  for (const engine::Delay& each : structure.delays) once += 150 * count(each.signal);
  for (const engine::Event& event : structure.events) {
    const std::int64_t triggers = count(event.when != kNoNode ? event.when : event.every);
    once += 10 * triggers;
    for (const engine::Assignment& each : event.set) {
      others.push_back(each.value);
      once += 4 * std::max(triggers, count(structure.rates[each.variable]));
    }
  }
  for (const NodeId column : structure.columns) once += 10 * count(column);
  for (const NodeId id : expr::NodesNeededBy(graph, others))
    once += (expr::IsSmoothFunction(graph[id].op) ? 40 : 2) * (varies(id) ? count(id) : 1);
  const expr::NodeSet moving = expr::Dependents(graph, expanded, [&](NodeId id) {
    return graph[id].op == Op::kState || graph[id].op == Op::kTime;
  });
  const auto moves = [&](NodeId id) { return moving.contains(id); };
  for (const NodeId id : expr::NodesNeededBy(graph, expanded)) {
    const Op op = graph[id].op;
    int cost = varies(id) ? 1 : 0;
    if (op == Op::kGather && varies(graph.operand(id, 0))) {
      cost = graph.size(graph.operand(id, 0));
    } else if (op == Op::kMultiply || op == Op::kDivide) {
      cost += std::ranges::all_of(graph.operands(id), moves) ? order / 2 : 0;
    } else if (moves(id) && expr::IsSmoothFunction(op)) {
      cost += order;
    } else if (moves(id) && expr::JumpsOrKinks(op) && op != Op::kAnd && op != Op::kOr) {
      cost += op == Op::kSelect ? 0 : kCostOfGuard;
    }
    per_order += cost * count(id);
  }
  return per_order * order + once;
}

}  // namespace

bool Admits(const engine::System& system, const Structure& structure, int order) {
  if (!system.unknowns.empty() || !system.predictors.empty() || !HasOnlyHeldDelays(structure))
    return false;
  if (std::ranges::any_of(
          system.events, [](const engine::Event& each) { return each.is_queued || each.at_start; }))
    return false;
  const Graph& graph = structure.graph;
  if (std::ranges::any_of(expr::NodesNeededBy(graph, Watched(structure)), [&](NodeId id) {
        return graph[id].varies && (graph[id].op == Op::kSmallest || graph[id].op == Op::kLargest);
      })) {
    return false;
  }
  return CountOperations(structure, order) <= kMostOperations;
}

engine::System WithStartAsColumns(engine::System system, const engine::Values& values,
                                  std::span<const int> varied) {
  std::vector<NodeId> start = OfEachVariable(system, &engine::Variable::initial);
  for (const engine::Held& each : system.held) start.push_back(each.initial);
  for (const engine::Clock& each : system.clocks)
    start.insert(start.end(), {each.period, each.offset});
  Graph& graph = system.graph;
  const expr::NodeSet of_run = expr::Dependents(graph, start, [&](NodeId id) {
    return graph[id].op == Op::kParameter && std::ranges::count(varied, graph[id].payload) > 0;
  });
  expr::Evaluator numbers(graph, start);
  numbers.Evaluate(values.Leaves(system));
  std::vector<engine::Parameter> added;
  for (const NodeId id : start) {
    const auto number = static_cast<int>(system.parameters.size() + added.size());
    system.columns.push_back(
        {"", of_run.contains(id) ? id : graph.Parameter(number, graph.size(id))});
    if (!of_run.contains(id)) added.push_back({"", {numbers[id].begin(), numbers[id].end()}});
  }
  system.parameters.insert(system.parameters.end(), added.begin(), added.end());
  return system;
}

Report ReportOf(const Structure& structure) {
  const auto may_switch = [&](NodeId id) {
    const expr::Node node = structure.graph[id];
    return node.varies && (expr::JumpsOrKinks(node.op) || node.op == Op::kAtan2);
  };
  Report report{.reduced = 1};
  if (std::ranges::any_of(expr::NodesNeededBy(structure.graph, Watched(structure)), may_switch))
    report.switches = report.reduced++;
  if (!structure.events.empty()) report.events = report.reduced++;
  if (std::ranges::any_of(structure.events, &engine::Event::stop)) report.stop = report.reduced++;
  return report;
}

Start TakeStart(const Structure& structure, SmoothSystem& system) {
  const auto take = [&](std::size_t count) {
    std::vector<NodeId> last(system.columns.end() - static_cast<std::ptrdiff_t>(count),
                             system.columns.end());
    system.columns.resize(system.columns.size() - count);
    return last;
  };
  Start start;
  const std::vector<NodeId> times = take(2 * structure.clock_sizes.size());
  for (std::size_t i = 0; i < times.size(); i += 2)
    start.clocks.push_back({"", times[i], times[i + 1]});
  start.held = take(structure.held.size());
  start.states = take(structure.rates.size());
  return start;
}

}  // namespace malkus::codegen::lanes
