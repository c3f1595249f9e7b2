#include "server/analysis/control/equilibria/derivatives.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "server/base/messages.h"
#include "server/engine/expr/syntax/print.h"

namespace malkus::control {
namespace {

using expr::NodeId;
using expr::Op;

// The relative distances of two probes from the point. Both clear the equilibrium's error.
constexpr double kFarProbe = 1e-7;
constexpr double kNearProbe = 1e-11;
// Between the probes, a difference that vanishes at the point shrinks by at least this much, even
// if it goes with the square root of the distance.
constexpr double kShrinkage = 0.1;

// A number that changes exactly where the node's formula does, or nothing if it has only one.
std::optional<double> BranchOf(const Plant& plant, NodeId id, std::size_t element) {
  const expr::Graph& graph = plant.system().graph;
  const auto at = [&](NodeId node) {
    const std::span<const double> values = plant.ValuesOf(node);
    return values[values.size() == 1 ? 0 : element];
  };
  const auto operand = [&](int which) { return at(graph.operand(id, which)); };
  const auto sign = [](double x) { return expr::Apply(Op::kSign, x); };
  const Op op = graph[id].op;
  if (expr::IsCondition(op)) return at(id);
  switch (op) {
    case Op::kSign:
    case Op::kFloor:
    case Op::kSearch:
      return at(id);
    case Op::kAbs:
    case Op::kSqrt:
    case Op::kPower:
    case Op::kSelect:
      return sign(operand(0));
    case Op::kMin:
    case Op::kMax:
      return sign(operand(0) - operand(1));
    case Op::kMod:
      return std::floor(operand(0) / operand(1));
    case Op::kAtan2:
      return operand(1) > 0 ? 2 : sign(operand(0));
    case Op::kSmallest:
    case Op::kLargest: {
      const std::span<const double> all = plant.ValuesOf(graph.operand(id, 0));
      return static_cast<double>(std::ranges::find(all, at(id)) - all.begin());
    }
    default:
      return std::nullopt;
  }
}

struct Branch {
  NodeId node;
  double value;
};

std::vector<Branch> BranchesAt(Plant& plant, const Vector& point, std::span<const NodeId> roots) {
  const expr::Graph& graph = plant.system().graph;
  plant.RatesAt(point);
  std::vector<Branch> branches;
  for (const NodeId id : expr::NodesNeededBy(graph, roots)) {
    if (graph[id].op == Op::kPower) {
      const std::optional<double> exponent = graph.AsConstant(graph.operand(id, 1));
      if (exponent && *exponent == std::rint(*exponent)) continue;
    }
    for (int i = 0; i < expr::ElementCount(graph.size(id)); ++i) {
      const std::optional<double> branch = BranchOf(plant, id, i);
      if (!branch) break;
      branches.push_back({id, std::isnan(*branch) ? HUGE_VAL : *branch});
    }
  }
  return branches;
}

// A switch under those roots that lies between the two points, or kNoNode.
NodeId SwitchBetween(Plant& plant, const Vector& one, const Vector& other,
                     std::span<const NodeId> roots) {
  const std::vector<Branch> here = BranchesAt(plant, one, roots);
  const std::vector<Branch> there = BranchesAt(plant, other, roots);
  const auto differs = std::ranges::mismatch(here, there, {}, &Branch::value, &Branch::value).in1;
  return differs == here.end() ? expr::kNoNode : differs->node;
}

std::string SwitchText(const engine::System& system, NodeId node) {
  const auto name_of = [&](NodeId id) -> std::string {
    const expr::Node leaf = system.graph[id];
    if (leaf.op == Op::kState) return system.variables[leaf.payload].path;
    if (leaf.op == Op::kParameter) return system.parameters[leaf.payload].path;
    const auto named = std::ranges::find(system.definitions, id, &engine::Named::node);
    return named == system.definitions.end() ? "" : named->name;
  };
  if (system.graph[node].op == Op::kSearch) return "a point of " + name_of(node);
  return "the switch " + expr::Describe(system.graph, node, name_of);
}

int VariableOfRow(const engine::System& system, Index row) {
  int variable = 0;
  while ((row -= expr::ElementCount(system.variables[variable].size)) >= 0) ++variable;
  return variable;
}

// Compares the rates and their slopes at the point with their limits from one direction.
absl::Status CheckApproach(Plant& plant, const Vector& point, const Matrix& jacobian,
                           const Vector& direction, Index own_rates) {
  const engine::System& system = plant.system();
  const Vector near = point + kNearProbe * direction;
  const Vector far = point + kFarProbe * direction;
  if (SwitchBetween(plant, point, near, FormulasOf(system)) == expr::kNoNode)
    return absl::OkStatus();
  // A rate at rest is 0, but for rounding.
  const Plant::Rates here = plant.RatesAt(point);
  const Vector level =
      (here.values.array().abs() <= 1000 * here.rounding.array()).select(0, here.values);
  Plant::Rates rates = plant.RatesAt(near);
  rates.values -= level;
  const Vector far_rates = plant.RatesAt(far).values - level;
  const Matrix near_change = (plant.Jacobian(near, point.size()) - jacobian).cwiseAbs();
  const Matrix far_change = (plant.Jacobian(far, point.size()) - jacobian).cwiseAbs();
  for (Index i = 0; i < jacobian.rows(); ++i) {
    // A side on which the rate is undefined compares as false, and so is passed over.
    const bool jumps =
        std::abs(rates.values[i]) > kShrinkage * std::abs(far_rates[i]) + 1000 * rates.rounding[i];
    const bool kinks =
        (near_change.row(i).array() > kShrinkage * far_change.row(i).array() +
                                          1e-9 * jacobian.row(i).array().abs() +
                                          kEpsilon * jacobian.row(i).cwiseAbs().maxCoeff())
            .any();
    if (!jumps && !kinks) continue;
    const NodeId culprit =
        SwitchBetween(plant, point, near, FormulasOf(system, VariableOfRow(system, i)));
    if (culprit == expr::kNoNode) continue;
    return absl::FailedPreconditionError(expr::Cat(
        "the equilibrium lies on ", SwitchText(system, culprit), ", where ",
        i < own_rates ? "the rate of " : "", plant.paths()[i],
        jumps ? " jumps" : " has no single slope",
        ", so there is no linearisation; move the equilibrium with ",
        base::Mention("overrides.set"), " or ", base::Mention("near"), ", or smooth the switch"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Matrix> DerivativesAt(Plant& plant, const Vector& point, Index rates) {
  Matrix jacobian = plant.Jacobian(point, point.size());
  for (Index i = 0; i < jacobian.rows(); ++i) {
    if (jacobian.row(i).allFinite()) continue;
    return absl::FailedPreconditionError(
        expr::Cat(i < rates ? "the rate of " : "", plant.paths()[i],
                  " has no finite slope at the equilibrium, so there is no linearisation"));
  }
  const Vector sizes = SizesOrOnes(point);
  Matrix rounding = plant.RoundingOfJacobian(point);
  for (int pattern = 1; pattern <= 3; ++pattern) {
    // No two coordinates move alike, so no difference of them stands still. The first pattern
    // moves all one way, since a model of amounts may be undefined on the other.
    Vector mix(point.size());
    for (Index j = 0; j < mix.size(); ++j) {
      const double wave = std::sin(static_cast<double>(pattern * (j + 1) * (j + 2)));
      mix[j] = pattern == 1 ? 1 + wave / 2 : wave + std::copysign(0.5, wave);
    }
    for (const double side : {1, -1}) {
      if (absl::Status status =
              CheckApproach(plant, point, jacobian, side * mix.cwiseProduct(sizes), rates);
          !status.ok())
        return status;
    }
    const Vector nudged = point + 2 * kEpsilon * mix.cwiseProduct(point);
    const Matrix change = (plant.Jacobian(nudged, point.size()) - jacobian).cwiseAbs();
    rounding = (change.array() > rounding.array()).select(change, rounding);
  }
  return Matrix((jacobian.array().abs() <= rounding.array()).select(0, jacobian));
}

}  // namespace malkus::control
