#include "server/analysis/control/equilibria/ordinary.h"

#include <algorithm>
#include <vector>

#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/text.h"

namespace malkus::control {
namespace {

using expr::Expr;
using expr::NodeId;
using expr::Op;
using Formulas = std::vector<Expr>;

// The solution takes about the cube of this many nodes.
constexpr int kMostSolvedInGraph = 24;

Formulas ElementsOf(expr::Graph& graph, std::span<const NodeId> nodes) {
  Formulas elements;
  for (const NodeId id : nodes) {
    if (graph.size(id) == expr::kScalar) elements.push_back({&graph, id});
    for (int i = 0; i < graph.size(id); ++i) elements.push_back({&graph, graph.Element(id, i)});
  }
  return elements;
}

// The x of a x = b, given the columns of a and then b. Gram and Schmidt's method needs no pivots,
// so its formulas are smooth. Rows are first scaled to one size.
Formulas SolvedSmoothly(std::vector<Formulas> columns) {
  const std::size_t n = columns.size() - 1;
  const Expr zero = columns[0][0].Literal(0);
  for (std::size_t row = 0; row < n; ++row) {
    Expr square = zero;
    for (std::size_t j = 0; j < n; ++j) square = square + columns[j][row] * columns[j][row];
    for (Formulas& column : columns) column[row] = column[row] / Call(Op::kSqrt, square);
  }
  const auto dot = [&](const Formulas& a, const Formulas& b) {
    Expr sum = zero;
    for (std::size_t row = 0; row < n; ++row) sum = sum + a[row] * b[row];
    return sum;
  };
  std::vector<Formulas> r(n, Formulas(n + 1, zero));
  for (std::size_t k = 0; k < n; ++k) {
    for (std::size_t j = k + 1; j <= n; ++j) {
      r[k][j] = dot(columns[k], columns[j]) / dot(columns[k], columns[k]);
      for (std::size_t row = 0; row < n; ++row)
        columns[j][row] = columns[j][row] - r[k][j] * columns[k][row];
    }
  }
  Formulas x(n, zero);
  for (std::size_t k = n; k-- > 0;) {
    x[k] = r[k][n];
    for (std::size_t j = k + 1; j < n; ++j) x[k] = x[k] - r[k][j] * x[j];
  }
  return x;
}

bool SolveLinearUnknowns(engine::System& system) {
  expr::Graph& graph = system.graph;
  std::int64_t count = 0;
  for (const engine::Unknown& each : system.unknowns) count += expr::ElementCount(each.size);
  const auto is_unknown = [&](NodeId id) { return graph[id].op == Op::kUnknown; };
  const expr::NodeSet moving = expr::Dependents(graph, system.residuals, is_unknown);
  const auto is_affine = [&](NodeId id) {
    return is_unknown(id) || expr::IsAffineStep(graph, id, moving);
  };
  if (count > kMostSolvedInGraph || !std::ranges::all_of(moving, is_affine)) return false;

  std::vector<NodeId> leaves;
  for (const engine::Unknown& each : system.unknowns)
    leaves.push_back(graph.Leaf(Op::kUnknown, std::ssize(leaves), each.size));
  const auto with_elements = [&](const Formulas& x) {
    expr::NodeMap map;
    for (auto next = x.begin(); const NodeId leaf : leaves) {
      const std::vector<NodeId> own(next, next + expr::ElementCount(graph.size(leaf)));
      map[leaf] = graph.size(leaf) == expr::kScalar ? own[0] : graph.Make(Op::kArray, own);
      next += std::ssize(own);
    }
    return map;
  };
  const Formulas zeros(count, {&graph, graph.Constant(0)});
  expr::NodeMap still;
  for (const NodeId id : expr::NodesNeededBy(graph, system.residuals)) {
    if (!moving.contains(id)) still[id] = graph.Broadcast(zeros[0], graph.size(id));
  }
  std::vector<Formulas> columns;
  for (int j = 0; j < count; ++j) {
    Formulas unit = zeros;
    unit[j] = unit[j].Literal(-1);
    expr::NodeMap direction = with_elements(unit);
    direction.insert(still.begin(), still.end());
    columns.push_back(ElementsOf(graph, expr::Differentiate(graph, system.residuals, direction)));
  }
  expr::NodeMap at_zero = with_elements(zeros);
  columns.push_back(ElementsOf(graph, expr::Rewrite(graph, graph, system.residuals, at_zero)));
  expr::NodeMap solved = with_elements(SolvedSmoothly(std::move(columns)));

  system.unknowns.clear();
  system.residuals.clear();
  std::vector<NodeId*> places = OtherFormulasOf(system);
  for (engine::Variable& each : system.variables) places.push_back(&each.rate);
  for (auto* list : {&system.columns, &system.definitions}) {
    for (engine::Named& each : *list) places.push_back(&each.node);
  }
  expr::Assign(places, expr::Rewrite(graph, graph, expr::NodesAt(places), solved));
  return true;
}

}  // namespace

absl::Status MakeOrdinary(engine::System& system) {
  const auto refuse = [](const auto&... what) {
    return absl::InvalidArgumentError(
        expr::Cat("a model cannot be linearised if it has ", what...));
  };
  if (!system.held.empty()) {
    return refuse("a sampled component, and ", system.clocks[0].path,
                  " makes one; linearise the continuous part alone");
  }
  if (!system.delays.empty()) {
    const engine::Delay& delay = system.delays[0];
    return refuse(delay.lag == expr::kNoNode ? "start()" : "a delay", ", as ", delay.path, " does");
  }
  for (const engine::Event& event : system.events) {
    for (const engine::Assignment& each : event.set) {
      const auto draws = [&](NodeId id) { return system.graph[id].op == Op::kRandom; };
      if (std::ranges::any_of(expr::NodesNeededBy(system.graph, {&each.value, 1}), draws))
        return refuse("a random draw, as ", event.path, " does");
    }
  }
  if (system.unknowns.empty() || SolveLinearUnknowns(system)) return absl::OkStatus();
  return refuse("nonlinear equations, or more than ", kMostSolvedInGraph, " linear ones; ",
                system.unknowns[0].path, " is an unknown of ", system.unknowns[0].equations);
}

}  // namespace malkus::control
