#include "server/analysis/control/equilibria/plant.h"

#include <utility>

#include "server/analysis/control/equilibria/rate_graphs.h"
#include "server/base/poll.h"
#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/text.h"
#include "server/engine/system/reformulate.h"

namespace malkus::control {
namespace {

// What the evaluator spends on a node, besides its elements.
constexpr int kWorkOfNode = 8;

std::vector<expr::NodeId> Concatenated(std::vector<expr::NodeId> first,
                                       const std::vector<expr::NodeId>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

engine::System Prepared(engine::System system, std::span<const PlantInput> inputs) {
  std::vector<int> parameters;
  for (const PlantInput& input : inputs) parameters.push_back(input.parameter);
  return WithTablesSpelledOut(engine::Reformulated(std::move(system), parameters));
}

double UnlessUndefined(double bound) { return std::isfinite(bound) ? bound : 0; }

}  // namespace

expr::Expr AtElement(expr::Expr x, const PlantInput& input) {
  if (input.size == expr::kScalar) return x;
  const expr::Expr index{x.graph, x.graph->Index(input.size)};
  return x * Call(expr::Op::kEqual, index, x.Literal(input.element));
}

std::vector<expr::NodeId> FormulasOf(const engine::System& system, std::optional<int> variable) {
  std::vector<expr::NodeId> formulas = OfEachVariable(system, &engine::Variable::rate);
  if (variable) formulas = {system.variables[*variable].rate};
  for (const engine::Event& event : system.events) {
    for (const engine::Assignment& each : event.set) {
      if (event.every != expr::kNoNode && each.variable == variable.value_or(each.variable))
        formulas.push_back(each.value);
    }
  }
  return formulas;
}

Plant::Plant(engine::System system, std::vector<PlantInput> inputs)
    : system_(Prepared(std::move(system), inputs)),
      inputs_(std::move(inputs)),
      rates_(OfEachVariable(system_, &engine::Variable::rate)),
      rounding_(RoundingBounds(system_.graph, rates_)),
      slopes_(BuildSlopes()),
      values_(system_.graph, Concatenated(FormulasOf(system_), rounding_)),
      derivatives_(system_.graph, slopes_) {
  for (const engine::Variable& variable : system_.variables) {
    offsets_.push_back(std::ssize(paths_));
    for (int i = 0; i < expr::ElementCount(variable.size); ++i)
      paths_.push_back(engine::ElementPath(variable.path, variable.size, i));
  }
  for (const PlantInput& input : inputs_) paths_.push_back(input.path);

  Vector start = Vector::Zero(std::ssize(paths_));
  for (Index i = state_count(); const PlantInput& input : inputs_)
    start[i++] = system_.parameters[input.parameter].values[input.element];
  const std::vector<expr::NodeId> initial = OfEachVariable(system_, &engine::Variable::initial);
  expr::Evaluator values(system_.graph, initial);
  Evaluate(values, start);
  start.head(state_count()) = Joined(values, initial);
  start_ = std::move(start);
}

void Plant::NameAsMatrix(const std::string& path, int columns) {
  for (std::size_t v = 0; v < system_.variables.size(); ++v) {
    for (int i = 0; system_.variables[v].path == path && i < system_.variables[v].size; ++i)
      paths_[offsets_[v] + i] = expr::Cat(path, "[", i / columns, ",", i % columns, "]");
  }
}

std::vector<expr::NodeId> Plant::BuildSlopes() {
  expr::Graph& graph = system_.graph;
  const int variables = static_cast<int>(system_.variables.size());
  seeds_.resize(variables + system_.parameters.size());
  expr::NodeMap direction;
  const auto add_seed = [&](expr::NodeId leaf, std::int64_t number) {
    seeds_[number].resize(expr::ElementCount(graph.size(leaf)));
    direction[leaf] = graph.Leaf(expr::Op::kInput, number, graph.size(leaf));
  };
  for (int i = 0; i < variables; ++i) {
    add_seed(graph.State(i, system_.variables[i].size), i);
    for (double& seed : seeds_[i]) seed_of_coordinate_.push_back(&seed);
  }
  for (const PlantInput& input : inputs_)
    seeds_[variables + input.parameter].resize(system_.parameters[input.parameter].values.size());
  for (const PlantInput& input : inputs_)
    seed_of_coordinate_.push_back(&seeds_[variables + input.parameter][input.element]);
  for (const expr::NodeId id : expr::NodesNeededBy(graph, rates_)) {
    const expr::Node node = graph[id];
    if (node.op == expr::Op::kParameter && !seeds_[variables + node.payload].empty())
      add_seed(id, variables + node.payload);
  }
  return expr::Differentiate(graph, rates_, std::move(direction));
}

void Plant::Evaluate(expr::Evaluator& evaluator, const Vector& point) {
  base::Poll();
  for (Index i = state_count(); const PlantInput& input : inputs_)
    system_.parameters[input.parameter].values[input.element] = point[i++];
  evaluator.Evaluate([&](const expr::Node& leaf) -> std::span<const double> {
    if (leaf.op == expr::Op::kParameter) return system_.parameters[leaf.payload].values;
    if (leaf.op == expr::Op::kInput) return seeds_[leaf.payload];
    return {&point[offsets_[leaf.payload]],
            static_cast<std::size_t>(expr::ElementCount(leaf.size))};
  });
  for (const expr::NodeId id : evaluator.nodes()) work_ += kWorkOfNode + system_.graph.size(id);
}

Vector Plant::Joined(const expr::Evaluator& evaluator, std::span<const expr::NodeId> nodes) const {
  Vector joined(state_count());
  for (Index i = 0; const expr::NodeId node : nodes) {
    for (const double value : evaluator[node]) joined[i++] = value;
  }
  return joined;
}

Plant::Rates Plant::RatesAt(const Vector& point) {
  Evaluate(values_, point);
  return {Joined(values_, rates_),
          kEpsilon * Joined(values_, rounding_).unaryExpr(&UnlessUndefined)};
}

Matrix Plant::InEachDirection(expr::Evaluator& evaluator, std::span<const expr::NodeId> nodes,
                              const Vector& point, Index columns) {
  Matrix values(state_count(), columns);
  for (Index j = 0; j < columns; ++j) {
    *seed_of_coordinate_[j] = 1;
    Evaluate(evaluator, point);
    *seed_of_coordinate_[j] = 0;
    values.col(j) = Joined(evaluator, nodes);
  }
  return values;
}

Matrix Plant::Jacobian(const Vector& point, Index columns) {
  return InEachDirection(derivatives_, slopes_, point, columns);
}

Matrix Plant::RoundingOfJacobian(const Vector& point) {
  const std::vector<expr::NodeId> bounds = RoundingBounds(system_.graph, slopes_);
  expr::Evaluator evaluator(system_.graph, bounds);
  return kEpsilon *
         InEachDirection(evaluator, bounds, point, point.size()).unaryExpr(&UnlessUndefined);
}

}  // namespace malkus::control
