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

// The ticks at the period's end belong to the next.
engine::System WithoutLastTicks(engine::System system, double period) {
  expr::Graph& graph = system.graph;
  for (int i = 0; engine::Held & each : system.held) {
    const Expr is_over = IsNegative(period * (1 - 1e-11) - Expr{&graph, graph.Time()});
    each.next =
        Select(is_over, {&graph, graph.Leaf(expr::Op::kHeld, i++, each.size)}, {&graph, each.next});
  }
  return system;
}

}  // namespace

PeriodMap::PeriodMap(const engine::System& statics, std::vector<PlantInput> inputs,
                     const Cycle& cycle, const Engine& engine)
    : Plant(statics, std::move(inputs)),
      period_(cycle.period),
      moved_(cycle.free),
      flow_(WithoutLastTicks(cycle.system, period_), engine, kRtol, cycle.leaves),
      first_seed_(static_cast<int>(cycle.system.parameters.size())) {
  for (const engine::Variable& each : cycle.system.variables)
    size_ += expr::ElementCount(each.size);
  for (const expr::Node& leaf : cycle.leaves) size_ += expr::ElementCount(leaf.size);
  for (Index i = 0; i < std::ssize(cycle.free); ++i) coordinates_.push_back(size_ + i);
  for (Index i = state_count(); const PlantInput& input : this->inputs()) {
    moved_.push_back(input);
    coordinates_.push_back(i++);
  }
  if (cycle.system.graph.tables().empty() && IsOrdinary(cycle.system))
    variational_.emplace(WithVariations(cycle.system, moved_), engine, kRtol);
}

std::int64_t PeriodMap::work() const {
  return Plant::work() + flow_.work() + (variational_ ? variational_->work() : 0);
}

Leg PeriodMap::Once(Flow& flow, const Vector& state, const Vector& point) {
  for (std::size_t j = 0; const PlantInput& input : moved_)
    flow.SetParameter(input.parameter, input.element, point[coordinates_[j++]]);
  Leg leg = flow.Advance(state, 0, period_, flow.affordable_steps());
  if (leg.outcome != Leg::Outcome::kFinished) leg.end.setConstant(NAN);
  return leg;
}

Plant::Rates PeriodMap::RatesAt(const Vector& point) {
  Rates rates = Plant::RatesAt(point);
  const Vector state = point.head(size_);
  const Leg leg = Once(flow_, state, point);
  rates.values.head(size_) = leg.end - state;
  rates.rounding.head(size_) = kRelativeError * leg.high.cwiseMax(-leg.low);
  return rates;
}

Vector PeriodMap::Tangent(const Vector& point, Index column) {
  const Index n = size_;
  Vector both = Vector::Zero(2 * n);
  both.head(n) = point.head(n);
  if (column < n) both[n + column] = 1;
  for (int j = 0; j < std::ssize(moved_); ++j)
    variational_->SetParameter(first_seed_ + j, 0, coordinates_[j] == column ? 1 : 0);
  return Once(*variational_, both, point).end.tail(n);
}

Matrix PeriodMap::Jacobian(const Vector& point, Index columns) {
  const Index n = size_;
  const Leg orbit = Once(flow_, point.head(n), point);
  if (!orbit.end.allFinite()) return Matrix::Constant(state_count(), columns, NAN);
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
  Matrix all = n < state_count() ? Plant::Jacobian(point, columns) : Matrix(n, columns);
  all.topRows(n) = jacobian - Matrix::Identity(n, columns);
  return all;
}

}  // namespace malkus::control
