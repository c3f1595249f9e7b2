#include "server/engine/solve/state/problem.h"

#include <algorithm>
#include <utility>

#include "server/engine/codegen/kernels/program.h"
#include "server/engine/codegen/rewrite/tolerances.h"

namespace malkus::solve {

using codegen::Setting;
using codegen::TableParameter;
using codegen::TablePart;

int TaylorOrderFor(double rtol) {
  // Jorba and Zou (2005) find -ln(tol)/2 + 1 best when arithmetic is all that a step costs.
  return std::clamp(static_cast<int>(std::ceil(2 - std::log(rtol) / 2)), 6, codegen::kHighestOrder);
}

std::size_t ColumnCount(const engine::System& system) {
  std::size_t count = 1;
  for (const engine::Named& column : system.columns) {
    count += expr::ElementCount(system.graph.size(column.node));
  }
  return count;
}

Problem::Problem(std::shared_ptr<const engine::System> system, Grid grid, const RunOptions& options,
                 std::shared_ptr<const codegen::Structure> structure)
    : system_(std::move(system)),
      values_(options.values),
      structure_(structure != nullptr ? std::move(structure)
                                      : std::make_shared<const codegen::Structure>(
                                            codegen::StructureOf(*system_, grid.t_start, values_))),
      grid_(std::move(grid)),
      rtol_(options.rtol),
      relative_(!options.atol),
      atol_(options.atol.value_or(codegen::kToleranceAtZero)) {
  if (system_->seed_parameter >= 0) values_.SetSeed(*system_, options.seed);
  if (system_->delays.empty()) return;
  history_order_ = std::max(TaylorOrderFor(rtol_), codegen::kCvodeGuardOrder);
  if (!options.checkpoint) return;
  for (const std::vector<double>& history : options.checkpoint->histories)
    history_order_ = std::max(history_order_, static_cast<int>(history[0]));
}

void Problem::Tune(Grid grid) {
  grid_ = std::move(grid);
  using enum Setting;
  for (const Setting each : {kRowSpacing, kRowScale, kRowStart, kRowBase})
    tuned_.insert(static_cast<int>(each));
}

void Problem::Tune(int parameter, std::span<const double> values) {
  std::ranges::copy(values, values_.Set(*system_, parameter).begin());
  tuned_.insert(parameter);
}

std::span<const double> Problem::Parameter(int number) const {
  if (number >= 0) return values_.Of(*system_, number);
  if (const int part = TableParameter(0, TablePart::kX) - number; part >= 0) {
    const expr::Table& table = system_->graph.tables()[part / 2];
    return part % 2 == 0 ? table.x : table.y;
  }
  // clang-format off
  switch (static_cast<Setting>(number)) {
    case Setting::kTimeOrigin: return {&grid_.t_start, 1};
    case Setting::kRtol: return {&rtol_, 1};
    case Setting::kAtol: return {&atol_, 1};
    case Setting::kRowSpacing: return {&grid_.spacing, 1};
    case Setting::kRowScale: return {&grid_.scale, 1};
    case Setting::kRowStart: return {&grid_.start, 1};
    case Setting::kRowBase: return {&grid_.base, 1};
  }
  // clang-format on
  return {};
}

expr::Evaluator::Leaves Problem::ProgramLeaves(const Point& point) const {
  return [this, &point](const expr::Node& leaf) -> std::span<const double> {
    if (leaf.op == expr::Op::kParameter) return Parameter(static_cast<int>(leaf.payload));
    return {point.data() + codegen::AddressOf(leaf).offset,
            static_cast<std::size_t>(expr::ElementCount(leaf.size))};
  };
}

expr::Evaluator::Leaves Problem::SystemLeaves(const double& t, const Point& point) const {
  return [this, &t, &point](const expr::Node& leaf) -> std::span<const double> {
    if (leaf.op == expr::Op::kTime) return {&t, 1};
    if (leaf.op == expr::Op::kState) return point.variable(leaf.payload);
    const codegen::PointLayout& layout = point.layout();
    if (leaf.op == expr::Op::kUnknown) return point.At(layout.unknown_values[leaf.payload]);
    if (leaf.op == expr::Op::kHeld) return point.At(layout.held[leaf.payload]);
    if (leaf.op == expr::Op::kTick) return point.At(layout.ticks[leaf.payload]);
    if (leaf.op == expr::Op::kDelayed)
      return point.At({layout.delays[leaf.payload].value, leaf.size});
    return Parameter(static_cast<int>(leaf.payload));
  };
}

std::vector<double> Problem::RatesAsWritten(const Point& point) const {
  const std::vector<expr::NodeId> roots = OfEachVariable(*system_, &engine::Variable::rate);
  expr::Evaluator values(system_->graph, roots);
  const double t = grid_.t_start + point.elapsed();
  values.Evaluate(SystemLeaves(t, point));
  std::vector<double> rates(point.state().size());
  for (std::size_t i = 0; i < roots.size(); ++i) {
    std::ranges::copy(values[roots[i]], rates.begin() + point.layout().variables[i].offset);
  }
  return rates;
}

}  // namespace malkus::solve
