#include "server/engine/solve/events/formula.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace malkus::solve {
namespace {

using expr::NodeId;
using expr::Op;

std::vector<NodeId> ConstantsIn(const expr::Graph& graph, std::span<const NodeId> roots) {
  std::vector<NodeId> nodes =
      expr::NodesNeededBy(graph, roots, [&](NodeId id) { return !graph[id].varies; });
  std::erase_if(nodes, [&](NodeId id) { return graph[id].varies; });
  return nodes;
}

bool MixesElements(const expr::Graph& graph, NodeId id) {
  const Op op = graph[id].op;
  if (op == Op::kGather || op == Op::kSearch) return graph[graph.operand(id, 0)].varies;
  return graph[id].varies && !expr::IsLeaf(op) && !expr::IsElementWise(op) && op != Op::kBroadcast;
}

}  // namespace

FormulaInputs::FormulaInputs(const expr::Graph& graph, std::span<const NodeId> roots,
                             expr::Evaluator::Leaves leaves)
    : graph(graph), leaves(std::move(leaves)), constants(graph, ConstantsIn(graph, roots)) {
  constants.Evaluate(this->leaves);
}

Formula::Formula(const FormulaInputs& inputs, NodeId root) : inputs_(&inputs) {
  const expr::Graph& graph = inputs.graph;
  const std::vector<NodeId> nodes = expr::NodesNeededBy(graph, {&root, 1}, [&](NodeId id) {
    return !graph[id].varies || inputs.given.contains(id) || MixesElements(graph, id);
  });
  std::vector<NodeId> mixing = nodes;
  std::erase_if(mixing, [&](NodeId id) { return !MixesElements(graph, id); });
  if (!mixing.empty()) mixing_.emplace(graph, mixing);
  operations_.reserve(nodes.size());
  for (const NodeId id : nodes) {
    Operation& each = operations_.emplace_back();
    if (const auto given = inputs.given.find(id); given != inputs.given.end()) {
      each.array = given->second;
    } else if (!graph[id].varies) {
      each.array = inputs.constants[id];
    } else if (expr::IsLeaf(graph[id].op)) {
      each.array = inputs.leaves(graph[id]);
    } else if (MixesElements(graph, id)) {
      each.array = (*mixing_)[id];
    } else {
      each.op = graph[id].op;
      for (int i = 0; const NodeId operand : graph.operands(id)) {
        each.operands[i++] =
            static_cast<int>(std::ranges::lower_bound(nodes, operand) - nodes.begin());
      }
      each.array = operations_[each.operands[0]].array;
    }
  }
}

double Formula::At(int element) {
  for (Operation& each : operations_) {
    const auto x = [&](int i) { return operations_[each.operands[i]].value; };
    const std::span<const double> array = each.array;
    if (each.op == Op::kInput) {
      // A table is an input too, of another length. Its users read the array itself.
      each.value = array[std::min<std::size_t>(element, array.size() - 1)];
    } else if (each.op == Op::kBroadcast) {
      each.value = x(0);
    } else if (expr::IsElementWise(each.op)) {
      each.value = expr::Apply(each.op, x(0), x(1), x(2));
    } else if (std::isnan(x(1))) {
      each.value = x(1);
    } else if (each.op == Op::kGather) {
      const auto last = static_cast<double>(array.size() - 1);
      each.value = array[static_cast<std::size_t>(std::clamp(x(1), 0.0, last))];
    } else {
      each.value = static_cast<double>(std::ranges::upper_bound(array, x(1)) - array.begin());
    }
  }
  return operations_.back().value;
}

}  // namespace malkus::solve
