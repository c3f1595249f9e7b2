#include "server/analysis/control/equilibria/ordinary.h"

#include <algorithm>
#include <vector>

#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/text.h"
#include "server/language/flatten/recorded_value.h"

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
  for (const NodeId id : ScalarsOf(graph, nodes)) elements.push_back({&graph, id});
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

void SolveLinearUnknowns(engine::System& system) {
  expr::Graph& graph = system.graph;
  std::int64_t count = 0;
  for (const engine::Unknown& each : system.unknowns) count += expr::ElementCount(each.size);
  const auto is_unknown = [&](NodeId id) { return graph[id].op == Op::kUnknown; };
  const expr::NodeSet moving = expr::Dependents(graph, system.residuals, is_unknown);
  const auto is_affine = [&](NodeId id) {
    return is_unknown(id) || expr::IsAffineStep(graph, id, moving);
  };
  if (count > kMostSolvedInGraph || !std::ranges::all_of(moving, is_affine)) return;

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
  const std::vector<NodeId*> places = PlacesOf(system);
  expr::Assign(places, expr::Rewrite(graph, graph, expr::NodesAt(places), solved));
}

NodeId OperandWith(const expr::Graph& graph, NodeId id, Op op) {
  if (id == expr::kNoNode) return id;
  for (const NodeId operand : graph.operands(id)) {
    if (graph[operand].op == op) return operand;
  }
  return expr::kNoNode;
}

// A normal draw is a radius times the cosine of a uniform draw, whose stream is hashed with -1.
bool IsCosineOfDraw(const expr::Graph& graph, NodeId id) {
  if (graph[id].op != Op::kCos) return false;
  const NodeId draw = OperandWith(graph, graph.operand(id, 0), Op::kRandom);
  const NodeId stream = OperandWith(graph, draw, Op::kRandom);
  return stream != expr::kNoNode && graph.AsConstant(graph.operand(stream, 1)) == -1.0;
}

// The x of round(x), which is spelled sign(x) floor(|x| + 1/2), or kNoNode.
NodeId OperandOfRound(const expr::Graph& graph, NodeId id) {
  const NodeId sign = OperandWith(graph, id, Op::kSign);
  const NodeId sum = OperandWith(graph, OperandWith(graph, id, Op::kFloor), Op::kAdd);
  const NodeId size = OperandWith(graph, sum, Op::kAbs);
  const bool fits = graph[id].op == Op::kMultiply && sign != expr::kNoNode &&
                    size != expr::kNoNode && graph.operand(sign, 0) == graph.operand(size, 0);
  return fits ? graph.operand(sign, 0) : expr::kNoNode;
}

}  // namespace

std::vector<NodeId*> PlacesOf(engine::System& system) {
  std::vector<NodeId*> places = OtherFormulasOf(system);
  for (engine::Variable& each : system.variables) places.push_back(&each.rate);
  for (auto* list : {&system.columns, &system.definitions}) {
    for (engine::Named& each : *list) places.push_back(&each.node);
  }
  return places;
}

std::vector<NodeId> ScalarsOf(expr::Graph& graph, std::span<const NodeId> nodes) {
  std::vector<NodeId> scalars;
  for (const NodeId id : nodes) {
    if (graph.size(id) == expr::kScalar) scalars.push_back(id);
    for (int i = 0; i < graph.size(id); ++i) scalars.push_back(graph.Element(id, i));
  }
  return scalars;
}

NodeId AtStart(engine::System& system, NodeId formula) {
  expr::Graph& graph = system.graph;
  expr::NodeMap map;
  return expr::Substitute(graph, formula, map, [&](NodeId id, std::span<const NodeId>) {
    const expr::Node leaf = graph[id];
    if (!leaf.varies || !expr::IsLeaf(leaf.op)) return expr::kNoNode;
    const NodeId start = leaf.op == Op::kState     ? system.variables[leaf.payload].initial
                         : leaf.op == Op::kHeld    ? system.held[leaf.payload].initial
                         : leaf.op == Op::kUnknown ? system.unknowns[leaf.payload].guess
                                                   : expr::kNoNode;
    return graph.Broadcast(start == expr::kNoNode ? graph.Constant(0) : start, leaf.size);
  });
}

absl::Status Idealize(engine::System& system, std::vector<std::string>& notes) {
  if (!system.predictors.empty()) {
    return absl::InvalidArgumentError(
        system.predictors[0].path +
        " is a predictive controller, whose moves have no formula to linearise; analyse its model "
        "instead");
  }
  expr::Graph& graph = system.graph;
  expr::NodeMap map;
  for (int i = 0; const engine::Delay& delay : system.delays) {
    const NodeId leaf = graph.Leaf(Op::kDelayed, i++, graph.size(delay.signal));
    if (delay.lag != expr::kNoNode) continue;
    const auto is_hybrid = [&](NodeId id) {
      return graph[id].op == Op::kUnknown || graph[id].op == Op::kHeld ||
             graph[id].op == Op::kDelayed;
    };
    if (std::ranges::any_of(expr::NodesNeededBy(graph, {&delay.signal, 1}), is_hybrid)) {
      return absl::InvalidArgumentError(
          expr::Cat("a model cannot be linearised if it has start() of an unknown, or of a held or "
                    "delayed value, as ",
                    delay.path, " does"));
    }
    const NodeId value = AtStart(system, delay.signal);
    system.parameters.push_back({delay.path, language::ConstantValues(system, value)});
    map[leaf] = graph.Parameter(static_cast<int>(system.parameters.size()) - 1, graph.size(leaf));
  }
  bool draws = false;
  bool rounds = false;
  const auto ideal = [&](NodeId id, std::span<const NodeId> operands) -> NodeId {
    const expr::Node node = graph[id];
    if (node.op == Op::kRandom || IsCosineOfDraw(graph, id)) {
      draws = true;
      return graph.Broadcast(graph.Constant(node.op == Op::kRandom ? 0.5 : 0), node.size);
    }
    if (system.held.empty() || !node.varies) return expr::kNoNode;
    if (const NodeId x = OperandOfRound(graph, id); x != expr::kNoNode) return map.at(x);
    if (node.op != Op::kFloor) return expr::kNoNode;
    rounds = true;
    return -0.5 + Expr{&graph, operands[0]};
  };
  const std::vector<NodeId*> places = PlacesOf(system);
  expr::Assign(places, expr::Rewrite(graph, graph, expr::NodesAt(places), map, ideal));
  // Only draws read these, which come after the model's own.
  std::erase_if(system.variables,
                [](const auto& each) { return each.path.starts_with("the firings of "); });
  for (engine::Event& event : system.events) {
    std::erase_if(event.set,
                  [&](const auto& each) { return each.variable >= std::ssize(system.variables); });
  }
  if (draws) notes.emplace_back("random draws are replaced by their means");
  if (rounds) notes.emplace_back("rounding is left out, so a quantiser has a gain of 1");
  if (!system.unknowns.empty() && system.held.empty() && system.delays.empty())
    SolveLinearUnknowns(system);
  return absl::OkStatus();
}

}  // namespace malkus::control
