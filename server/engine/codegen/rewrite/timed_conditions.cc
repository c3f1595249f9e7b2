#include "server/engine/codegen/rewrite/timed_conditions.h"

#include <algorithm>

namespace malkus::codegen {
namespace {

// The timed comparisons, and the logic that combines them with each other and with the rest.
expr::NodeSet TimedLogic(const Graph& graph, std::span<const NodeId> conditions, NodeId elapsed) {
  const expr::NodeSet may_be_undefined =
      expr::Dependents(graph, conditions, [&](NodeId id) { return HasPolesOrEdges(graph, id); });
  expr::NodeSet linear = {elapsed};
  expr::NodeSet timed;
  for (const NodeId id : expr::NodesNeededBy(graph, conditions)) {
    if (!graph[id].varies) continue;
    const Op op = graph[id].op;
    const std::span<const NodeId> operands = graph.operands(id);
    const bool of_lines = std::ranges::all_of(
        operands, [&](NodeId each) { return !graph[each].varies || linear.contains(each); });
    // TimeEvents takes each element on its own, by arithmetic alone.
    const bool is_plain = op == Op::kBroadcast || (expr::IsElementWise(op) && op != Op::kSelect);
    if (of_lines && is_plain && IsAffineStep(graph, id, linear)) {
      linear.insert(id);
    } else if (IsComparison(op)) {
      if (of_lines) timed.insert(id);
    } else if ((expr::IsCondition(op) || op == Op::kBroadcast) &&
               std::ranges::any_of(operands, [&](NodeId each) { return timed.contains(each); })) {
      // In `t > 1 and log(x) > 0`, the code for the second guard must know the first one's mode.
      const NodeId last = operands.back();
      const bool has_guards = !timed.contains(last) || !IsComparison(graph[last].op);
      if (operands.size() == 1 || !has_guards || !may_be_undefined.contains(last)) timed.insert(id);
    }
  }
  return timed;
}

}  // namespace

std::vector<NodeId> FreezeAllButTimed(SmoothSystem& system, std::span<const NodeId> conditions,
                                      Freezer& freezer) {
  Graph& graph = system.graph;
  const expr::NodeSet timed = TimedLogic(graph, conditions, system.Elapsed());
  const auto is_part = [&](NodeId id) { return !timed.contains(id) || IsComparison(graph[id].op); };
  expr::NodeMap frozen;
  std::vector<NodeId> parts;
  std::vector<NodeId> truths;
  for (const NodeId id : expr::NodesNeededBy(graph, conditions, is_part)) {
    if (!is_part(id)) continue;
    frozen[id] = id;
    if (timed.contains(id)) continue;
    parts.push_back(id);
    const bool is_condition = expr::IsCondition(graph[id].op);
    truths.push_back(is_condition ? id : graph.Make(Op::kNotEqual, {id, graph.Constant(0)}));
  }
  truths = freezer.FreezeConditions(truths);
  for (std::size_t i = 0; i < parts.size(); ++i) frozen[parts[i]] = truths[i];
  return expr::Rewrite(graph, graph, conditions, frozen);
}

std::vector<NodeId> TimedComparisons(const SmoothSystem& system) {
  std::vector<NodeId> conditions;
  for (const engine::Event& event : system.events) conditions.push_back(event.when);
  const expr::NodeSet moving = system.Moving(conditions);
  std::vector<NodeId> nodes(moving.begin(), moving.end());
  std::erase_if(nodes, [&](NodeId id) { return !IsComparison(system.graph[id].op); });
  std::ranges::sort(nodes);
  return nodes;
}

}  // namespace malkus::codegen
