#include "server/analysis/control/equilibria/rate_graphs.h"

#include <algorithm>
#include <utility>

#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/evaluate.h"

namespace malkus::control {
namespace {

using expr::Expr;
using expr::NodeId;
using expr::Op;

// Cell c lies between the points c - 1 and c. The two outer cells are flat.
struct TableArrays {
  Expr x, y, slopes;
};

TableArrays AddArrays(engine::System& system, const expr::Table& table) {
  const auto add = [&](std::vector<double> values) {
    const int size = static_cast<int>(values.size());
    system.parameters.push_back({table.name, std::move(values)});
    const int number = static_cast<int>(system.parameters.size()) - 1;
    return Expr{&system.graph, system.graph.Parameter(number, size)};
  };
  std::vector<double> slopes(table.x.size() + 1);
  for (std::size_t c = 1; !table.hold && c < table.x.size(); ++c)
    slopes[c] = (table.y[c] - table.y[c - 1]) / (table.x[c] - table.x[c - 1]);
  return {add(table.x), add(table.y), add(std::move(slopes))};
}

Expr InheritedError(Expr node, std::span<const NodeId> errors) {
  expr::Graph& graph = *node.graph;
  const auto error = [&](int i) { return Expr{&graph, errors[i]}; };
  if (const NodeId moved = expr::ApplyRearrangement(graph, node, errors); moved != expr::kNoNode)
    return {&graph, moved};
  if (node.op() == Op::kMin || node.op() == Op::kMax)
    return Select(Call(Op::kEqual, node, node.operand(0)), error(0), error(1));
  Expr total = node.Literal(0);
  for (int i = 0; expr::IsElementWise(node.op()) && i < std::ssize(errors); ++i) {
    if (!error(i).IsZero()) total = total + Abs(expr::Partial(node, i)) * error(i);
  }
  return total;
}

}  // namespace

engine::System WithTablesSpelledOut(engine::System system) {
  expr::Graph& graph = system.graph;
  if (graph.tables().empty()) return system;
  std::vector<TableArrays> arrays;
  for (const expr::Table& table : graph.tables()) arrays.push_back(AddArrays(system, table));
  std::vector<engine::Named> searches;
  expr::NodeMap spelled;
  expr::Rewrite(graph, graph, OfEachVariable(system, &engine::Variable::rate), spelled,
                [&](NodeId id, std::span<const NodeId> operands) -> NodeId {
                  const expr::Node node = graph[id];
                  if (node.op != Op::kTable) return expr::kNoNode;
                  const auto& [x, y, slopes] = arrays[node.payload];
                  const Expr at{&graph, operands[0]};
                  const Expr cell = Call(Op::kSearch, x, at);
                  searches.push_back({"the table " + graph.tables()[node.payload].name, cell});
                  const Expr left = -1.0 + cell;
                  return Call(Op::kGather, y, left) +
                         Call(Op::kGather, slopes, cell) * (at - Call(Op::kGather, x, left));
                });
  for (engine::Variable& variable : system.variables) variable.rate = spelled.at(variable.rate);
  for (engine::Named& definition : system.definitions) {
    if (spelled.contains(definition.node)) definition.node = spelled.at(definition.node);
  }
  system.definitions.insert(system.definitions.end(), searches.begin(), searches.end());
  return system;
}

bool IsAffine(const engine::System& system) {
  const expr::Graph& graph = system.graph;
  const auto keeps_affine = [&](NodeId id) {
    const Op op = graph[id].op;
    const auto varies = [&](int which) { return graph[graph.operand(id, which)].varies; };
    if (!graph[id].varies || op == Op::kNegate || op == Op::kAdd || op == Op::kSubtract)
      return true;
    if (op == Op::kMultiply) return !varies(0) || !varies(1);
    if (op == Op::kDivide) return !varies(1);
    return !expr::IsElementWise(op) && op != Op::kSmallest && op != Op::kLargest;
  };
  return std::ranges::all_of(
      expr::NodesNeededBy(graph, OfEachVariable(system, &engine::Variable::rate)), keeps_affine);
}

std::vector<NodeId> RoundingBounds(expr::Graph& graph, std::span<const NodeId> roots) {
  expr::NodeMap errors;
  expr::Rewrite(graph, graph, roots, errors, [&](NodeId id, std::span<const NodeId> operands) {
    const Expr node{&graph, id};
    const Expr error =
        graph[id].varies ? Abs(node) + InheritedError(node, operands) : node.Literal(0);
    return graph.Broadcast(error, node.size());
  });
  std::vector<NodeId> bounds;
  for (const NodeId root : roots) bounds.push_back(errors.at(root));
  return bounds;
}

}  // namespace malkus::control
