#include "server/analysis/control/equilibria/period_map.h"

#include <cmath>
#include <utility>

#include "server/engine/expr/differentiate.h"

namespace malkus::control {
namespace {

using expr::Expr;
using expr::NodeId;

constexpr double kRtol = 1e-13;
// The errors of a period's steps add up.
constexpr double kRelativeError = 30 * kRtol;
// Near the cube root of that error, which balances it against a central difference's own.
constexpr double kDifference = 3e-5;

// Adds a variable dx for each variable x, whose rate and jumps are the derivatives of those of x
// along (dx, du), and a parameter du for each input.
engine::System WithVariations(engine::System system, std::span<const PlantInput> inputs) {
  expr::Graph& graph = system.graph;
  const int count = static_cast<int>(system.variables.size());
  std::vector<NodeId> roots = OfEachVariable(system, &engine::Variable::rate);
  for (const engine::Event& event : system.events) {
    for (const engine::Assignment& each : event.set) roots.push_back(each.value);
  }
  expr::NodeMap direction;
  for (int i = 0; i < count; ++i) {
    const int size = system.variables[i].size;
    direction[graph.State(i, size)] = graph.State(count + i, size);
  }
  for (const PlantInput& input : inputs) {
    const Expr seed{&graph, graph.Parameter(static_cast<int>(system.parameters.size()))};
    system.parameters.push_back({input.path, {0}});
    const Expr along = AtElement(seed, input);
    const auto [entry, is_new] =
        direction.try_emplace(graph.Parameter(input.parameter, input.size), along);
    if (!is_new) entry->second = along + Expr{&graph, entry->second};
  }
  const std::vector<NodeId> slopes = expr::Differentiate(graph, roots, std::move(direction));
  auto slope = slopes.begin();
  for (int i = 0; i < count; ++i) {
    system.variables.push_back(system.variables[i]);
    system.variables.back().rate = *slope++;
  }
  for (engine::Event& event : system.events) {
    for (std::size_t i = 0, end = event.set.size(); i < end; ++i)
      event.set.push_back({count + event.set[i].variable, *slope++});
  }
  return system;
}

}  // namespace

PeriodMap::PeriodMap(const engine::System& system, std::vector<PlantInput> inputs, double period,
                     const Engine& engine)
    : Plant(system, std::move(inputs)),
      period_(period),
      flow_(system, engine, kRtol),
      first_seed_(static_cast<int>(system.parameters.size())) {
  if (system.graph.tables().empty())
    variational_.emplace(WithVariations(system, this->inputs()), engine, kRtol);
}

std::int64_t PeriodMap::work() const {
  return Plant::work() + flow_.work() + (variational_ ? variational_->work() : 0);
}

Leg PeriodMap::Once(Flow& flow, const Vector& state, const Vector& point) {
  for (Index i = state_count(); const PlantInput& input : inputs())
    flow.SetParameter(input.parameter, input.element, point[i++]);
  Leg leg = flow.Advance(state, 0, period_, flow.affordable_steps());
  if (leg.outcome != Leg::Outcome::kFinished) leg.end.setConstant(NAN);
  return leg;
}

Plant::Rates PeriodMap::RatesAt(const Vector& point) {
  Plant::RatesAt(point);  // For ValuesOf().
  const Vector state = point.head(state_count());
  const Leg leg = Once(flow_, state, point);
  return {leg.end - state, kRelativeError * leg.high.cwiseMax(-leg.low)};
}

Vector PeriodMap::Tangent(const Vector& point, Index column) {
  const Index n = state_count();
  Vector both = Vector::Zero(2 * n);
  both.head(n) = point.head(n);
  if (column < n) both[n + column] = 1;
  for (int j = 0; j < std::ssize(inputs()); ++j)
    variational_->SetParameter(first_seed_ + j, 0, n + j == column ? 1 : 0);
  return Once(*variational_, both, point).end.tail(n);
}

Matrix PeriodMap::Jacobian(const Vector& point, Index columns) {
  const Index n = state_count();
  const Leg orbit = Once(flow_, point.head(n), point);
  if (!orbit.end.allFinite()) return Matrix::Constant(n, columns, NAN);
  Vector sizes = point;
  sizes.head(n) = orbit.high.cwiseMax(-orbit.low);
  sizes = SizesOrOnes(sizes);
  Matrix jacobian(n, columns);
  for (Index j = 0; j < columns; ++j) {
    if (variational_ && orbit.switches == 0) {
      jacobian.col(j) = Tangent(point, j);
      if (jacobian.col(j).allFinite()) continue;
    }
    Vector above = point;
    Vector below = point;
    above[j] += kDifference * sizes[j];
    below[j] -= kDifference * sizes[j];
    jacobian.col(j) =
        (Once(flow_, above.head(n), above).end - Once(flow_, below.head(n), below).end) /
        (above[j] - below[j]);
  }
  return jacobian - Matrix::Identity(n, columns);
}

}  // namespace malkus::control
