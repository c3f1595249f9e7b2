#include "server/analysis/calibrate/search/formula.h"

#include <ranges>
#include <utility>

#include "server/base/poll.h"
#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/evaluate.h"

namespace malkus::calibrate {

// By reverse accumulation: a node's adjoint is the derivative of the value by that node.
Formula WithPartials(expr::Graph graph, expr::NodeId value, int arguments) {
  using expr::Expr;
  const Expr zero{&graph, graph.Constant(0)};
  std::vector<expr::NodeId> partials(arguments, zero);
  std::vector<expr::NodeId> adjoints(graph.node_count(), zero);
  adjoints[value] = graph.Constant(1);
  const std::vector<expr::NodeId> nodes = expr::NodesNeededBy(graph, {&value, 1});
  for (const expr::NodeId id : std::views::reverse(nodes)) {
    base::Poll();
    const Expr adjoint{&graph, adjoints[id]};
    if (graph[id].op == expr::Op::kParameter) partials[graph[id].payload] = adjoint;
    const int count = static_cast<int>(graph.operands(id).size());
    for (int i = 0; i < count; ++i) {
      std::vector<expr::NodeId> slopes(count, zero);
      slopes[i] = graph.Constant(1);
      const Expr local{&graph, expr::Derivative({&graph, id}, slopes)};
      const expr::NodeId operand = graph.operand(id, i);
      // A branch that is not taken may be undefined.
      adjoints[operand] = Expr{&graph, adjoints[operand]} + Select(adjoint, adjoint * local, zero);
    }
  }
  return {std::move(graph), value, std::move(partials)};
}

}  // namespace malkus::calibrate
