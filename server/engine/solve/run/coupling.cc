#include "server/engine/solve/run/coupling.h"

#include <algorithm>

#include "server/engine/expr/evaluate.h"

namespace malkus::solve {
namespace {

using expr::kNoNode;
using expr::NodeId;
using expr::Op;

NodeId TriggerOf(const engine::Event& event) {
  return event.when != kNoNode ? event.when : event.every;
}

expr::NodeSet UsersOf(Op leaf, const expr::Graph& graph, std::span<const NodeId> roots) {
  return expr::Dependents(graph, roots, [&](NodeId id) { return graph[id].op == leaf; });
}

bool AreAffineInStates(const expr::Graph& graph, std::span<const NodeId> roots) {
  const expr::NodeSet of_states = UsersOf(Op::kState, graph, roots);
  return std::ranges::all_of(of_states, [&](NodeId id) {
    const auto has_state = [&](int i) { return of_states.contains(graph.operand(id, i)); };
    switch (const Op op = graph[id].op) {
      case Op::kMultiply:
        return !has_state(0) || !has_state(1);
      case Op::kDivide:
        return !has_state(1);
      default:
        return op == Op::kAdd || op == Op::kSubtract || op == Op::kNegate ||
               !(expr::IsElementWise(op) || op == Op::kSmallest || op == Op::kLargest);
    }
  });
}

// Each block solves the shared variables with steps of its own, so chaos would give each another
// signal. There is none in a linear system, nor in a flow of two dimensions (Poincaré-Bendixson).
bool SharedVariablesAgree(const engine::System& system, int copies) {
  std::vector<NodeId> roots;
  int dimensions = 0;
  for (const engine::Variable& each : system.variables) {
    if (each.size == copies) continue;
    roots.push_back(each.rate);
    dimensions += expr::ElementCount(each.size);
  }
  std::vector<NodeId> triggers;
  bool jumps = false;
  for (const engine::Event& event : system.events) {
    if (system.graph.size(TriggerOf(event)) != copies) triggers.push_back(TriggerOf(event));
    for (const engine::Assignment& each : event.set) {
      if (system.variables[each.variable].size == copies) continue;
      roots.push_back(each.value);
      jumps = true;
    }
  }
  // A shared event must come at the very same instant in every block.
  if (!UsersOf(Op::kState, system.graph, triggers).empty()) return false;
  if (!UsersOf(Op::kTime, system.graph, roots).empty()) ++dimensions;
  return (!jumps && dimensions <= 2) || AreAffineInStates(system.graph, roots);
}

}  // namespace

std::vector<NodeId> DynamicsOf(const engine::System& system) {
  std::vector<NodeId> roots = OfEachVariable(system, &engine::Variable::rate);
  for (const engine::Event& event : system.events) {
    roots.push_back(TriggerOf(event));
    for (const engine::Assignment& each : event.set) roots.push_back(each.value);
  }
  return roots;
}

bool SpansCopies(const expr::Graph& graph, NodeId id, int copies) {
  const Op op = graph[id].op;
  if (op == Op::kState || op == Op::kBroadcast || expr::IsElementWise(op)) return false;
  const auto is_of_copies = [&](NodeId each) { return graph.size(each) == copies; };
  return is_of_copies(id) || std::ranges::any_of(graph.operands(id), is_of_copies);
}

expr::NodeSet CouplingNodes(const expr::Graph& graph, std::span<const NodeId> roots, int copies) {
  return expr::Dependents(
      graph, roots, [&](NodeId id) { return graph[id].varies && SpansCopies(graph, id, copies); });
}

int IndependentCopies(const engine::System& system) {
  int copies = 0;
  for (const engine::Event& event : system.events) {
    if (event.is_queued) return 0;  // One queue orders them all.
    const expr::Node trigger = system.graph[TriggerOf(event)];
    if (trigger.op != Op::kBroadcast) copies = std::max(copies, trigger.size);
  }
  if (copies == 0 || std::ranges::count(system.variables, copies, &engine::Variable::size) == 0) {
    return 0;
  }
  for (const engine::Event& event : system.events) {
    if (system.graph.size(TriggerOf(event)) != copies) continue;
    for (const engine::Assignment& each : event.set) {
      if (system.variables[each.variable].size != copies) return 0;
    }
  }
  const bool are_apart = CouplingNodes(system.graph, DynamicsOf(system), copies).empty();
  return are_apart && SharedVariablesAgree(system, copies) ? copies : 0;
}

}  // namespace malkus::solve
