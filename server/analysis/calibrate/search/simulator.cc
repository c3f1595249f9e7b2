#include "server/analysis/calibrate/search/simulator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/base/poll.h"
#include "server/engine/solve/run/driver.h"
#include "server/engine/system/tangents.h"

namespace malkus::calibrate {
namespace {

// Each element of a node is one more direction, so a run's cost grows as the square of this.
constexpr int kLargestNode = 64;
// A trial that is so much faster or stiffer than the guess is not worth waiting for.
constexpr std::int64_t kStepsForEachAtGuess = 100;
constexpr std::int64_t kStepsAlwaysAllowed = 20'000;

int FirstMeasurementOf(const Record& record, int row) {
  const auto first = std::ranges::lower_bound(record.measurements, row, {}, &Measurement::row);
  return static_cast<int>(first - record.measurements.begin());
}

// Calls visit(i, j, k) for each of the model's own elements i. Its derivative along the direction j
// is the element k of the state.
template <class Visit>
void ForEachSlope(const engine::System& system, int size, const Visit& visit) {
  const int directions = system.tangents.count();
  for (int first = 0;
       const auto& each : std::span(system.variables).first(system.tangents.variables)) {
    const int count = expr::ElementCount(each.size);
    for (int j = 0; j < directions; ++j) {
      for (int i = 0; i < count; ++i)
        visit(first + i, j, engine::TangentIndex(size, directions, first, count, i, j));
    }
    first += count;
  }
}

solve::Checkpoint AtNode(const engine::System& system, const VectorXd& node, double t_start,
                         double t) {
  const int size = static_cast<int>(node.size());
  solve::Checkpoint point{.t_start = t_start, .elapsed = t - t_start, .begun = t > t_start};
  point.state.assign(node.begin(), node.end());
  point.state.resize(size * (1 + system.tangents.directions.size()));
  point.peaks.resize(point.state.size());
  ForEachSlope(system, size, [&](int i, int j, std::int64_t k) {
    point.state[k] = j == system.tangents.count() - size + i ? 1 : 0;
  });
  return point;
}

void TakeEnd(const engine::System& system, const solve::Checkpoint& point,
             const engine::Values& values, int size, Segment& segment) {
  segment.end = VectorXd::Map(point.state.data(), size);
  segment.end_slopes.resize(size, system.tangents.count());
  ForEachSlope(system, size, [&](int i, int j, std::int64_t k) {
    const int parameter = system.tangents.directions[j].parameter;
    segment.end_slopes(i, j) =
        point.state[k] / (parameter < 0 ? 1 : engine::StrideOf(values.Of(system, parameter)[0]));
  });
  segment.sizes = segment.end.cwiseAbs().cwiseMax(VectorXd::Map(point.peaks.data(), size) / 2);
  for (int first = 0;
       const auto& each : std::span(system.variables).first(system.tangents.variables)) {
    auto sizes = segment.sizes.segment(first, expr::ElementCount(each.size));
    sizes.setConstant(sizes.maxCoeff() > 0 ? sizes.maxCoeff() : 1);
    first += expr::ElementCount(each.size);
  }
}

}  // namespace

Simulator::Simulator(const Problem& problem, codegen::Cache& cache, const base::Executor& executor)
    : problem_(problem), cache_(cache), executor_(executor), channels_(problem.channels) {
  std::vector<double> means(problem.channels);
  for (const Experiment& each : problem.experiments) {
    for (const auto& [row, column, channel, value] : each.record.measurements) {
      // Welford's recurrence.
      const double step = value - means[channel];
      means[channel] += step / static_cast<double>(++channels_[channel].count);
      channels_[channel].spread += step * (value - means[channel]);
    }
    int size = 0;
    for (const engine::Variable& variable : each.system->variables)
      size += expr::ElementCount(variable.size);
    models_.push_back({IsOrdinary(*each.system) && size <= kLargestNode ? size : 0});
  }
  for (std::size_t c = 0; Channel & each : channels_) {
    each.spread = std::sqrt(each.spread / static_cast<double>(each.count));
    each.size = std::hypot(each.spread, means[c++]);
    if (each.size == 0) each.size = 1;
    if (each.spread == 0) each.spread = each.size;
  }
}

Simulator::Code Simulator::CodeOf(int experiment, bool from_node) {
  Code& shared = from_node ? models_[experiment].from_node : models_[experiment].from_start;
  {
    const std::lock_guard lock(mutex_);
    if (shared.system != nullptr) return shared;
  }
  const Experiment& of = problem_.experiments[experiment];
  std::vector<engine::Tangents::Direction> directions;
  for (const auto [quantity, parameter] : of.uses)
    directions.push_back({problem_.quantities[quantity].name, parameter});
  if (from_node) directions.resize(directions.size() + NodeSize(experiment), {"the state"});
  Code code{std::make_shared<const engine::System>(engine::WithTangents(*of.system, directions))};
  code.structure = std::make_shared<const codegen::Structure>(
      codegen::StructureOf(*code.system, of.options.t_start, of.options.values));
  const std::lock_guard lock(mutex_);
  return shared = code;
}

std::optional<solve::Failure> Simulator::Run(int experiment, const VectorXd& values,
                                             Segment& segment, const Record* record) {
  const Experiment& of = problem_.experiments[experiment];
  if (record == nullptr) record = &of.record;
  const auto [system, structure] = CodeOf(experiment, segment.node.size() > 0);
  solve::RunOptions options = of.options;
  options.times.assign(record->times.begin() + segment.first_row,
                       record->times.begin() + segment.end_row);
  for (const auto [quantity, parameter] : of.uses)
    options.values.Set(*system, parameter)[0] = values[quantity];
  if (segment.node.size() > 0) {
    options.checkpoint =
        AtNode(*system, segment.node, options.t_start, record->times[segment.first_row - 1]);
  }
  const int directions = system->tangents.count();
  segment.first = FirstMeasurementOf(*record, segment.first_row);
  const Index count = FirstMeasurementOf(*record, segment.end_row) - segment.first;
  base::NeedMemory(count * directions * sizeof(double));
  segment.fitted.resize(count);
  segment.slopes.resize(count, directions);

  int row = segment.first_row;
  Index done = 0;
  const auto run = solve::Run::Create(system, options, cache_, structure);
  const auto take = [&](const solve::Rows& rows) {
    // An event that stops the run writes a row of its own.
    const std::size_t own = system->tangents.columns;
    std::size_t good = rows.count();
    if (good > 0 && rows.column(0).back() != record->times[row + good - 1]) --good;
    for (; done < count; ++done) {
      const Measurement& each = record->measurements[segment.first + done];
      if (std::cmp_greater_equal(each.row - row, good)) break;
      segment.fitted[done] = rows.column(1 + each.column)[each.row - row];
      const std::int64_t first = 1 + engine::TangentIndex(own, directions, each.column, 1, 0, 0);
      for (int j = 0; j < directions; ++j)
        segment.slopes(done, j) = rows.column(first + j)[each.row - row];
    }
    row += static_cast<int>(good);
    return (*run)->statistics().steps <= most_steps_;
  };
  std::optional<solve::Failure> failure;
  if (!run.ok()) {
    failure = {options.t_start, "", std::string(run.status().message())};
  } else if (!solve::Drive(**run, executor_, take)) {
    failure = (*run)->failure();
  } else if ((*run)->statistics().steps > most_steps_) {
    // Where it was cut off depends on the clock, which must not show in the result.
    failure = {options.t_start, "", "it takes far more steps than at the guess"};
    row = segment.first_row;
    done = 0;
  } else if (row < segment.end_row) {
    failure = {(*run)->t(), "", "an event stops it before the last measurement"};
  } else if (segment.has_next) {
    TakeEnd(*system, (*run)->Save(), options.values, NodeSize(experiment), segment);
  }
  if (failure) {
    segment.end_row = row;
    segment.fitted.conservativeResize(done);
    segment.slopes.conservativeResize(done, directions);
  }
  const std::lock_guard lock(mutex_);
  if (run.ok()) statistics_.Add((*run)->statistics());
  return failure;
}

void Simulator::LimitSteps() {
  most_steps_ = kStepsAlwaysAllowed + kStepsForEachAtGuess * statistics().steps;
}

solve::Statistics Simulator::statistics() const {
  const std::lock_guard lock(mutex_);
  return statistics_;
}

std::int64_t Simulator::evaluations() const {
  std::int64_t rows = 0;
  for (const Experiment& each : problem_.experiments) rows += std::ssize(each.record.times);
  return (statistics().rows + rows / 2) / rows;
}

}  // namespace malkus::calibrate
