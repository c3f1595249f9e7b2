#include "server/analysis/calibrate/search/simulator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/analysis/calibrate/search/readout.h"
#include "server/analysis/calibrate/search/tangent_state.h"
#include "server/base/poll.h"
#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/solve/run/driver.h"
#include "server/engine/system/tangents.h"

namespace malkus::calibrate {
namespace {

// Each element of a node is one more direction, so a run's cost grows as the square of this.
constexpr int kLargestNode = 64;
// A trial that is so much faster or stiffer than the guess is not worth waiting for.
constexpr std::int64_t kStepsForEachAtGuess = 100;
constexpr std::int64_t kStepsAlwaysAllowed = 20'000;
// So little before bounces pile up, they are a millionth of a millionth of their first height.
constexpr double kShareBeforePileUp = 1e-6;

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
  const auto largest = [&](std::int64_t k) {
    return std::max(std::abs(point.state[k]), point.peaks[k] / codegen::kHeadroom);
  };
  segment.end = VectorXd::Map(point.state.data(), size);
  segment.end_slopes.resize(size, system.tangents.count());
  segment.peaks = VectorXd::NullaryExpr(size, largest);
  segment.reaches.setZero(size);
  ForEachSlope(system, size, [&](int i, int j, std::int64_t k) {
    const int parameter = system.tangents.directions[j].parameter;
    const double value = parameter < 0 ? 0 : values.Of(system, parameter)[0];
    segment.end_slopes(i, j) = point.state[k] / engine::StrideOf(value);
    if (value != 0) segment.reaches[i] = std::max(segment.reaches[i], largest(k));
  });
  for (int first = 0;
       const auto& each : std::span(system.variables).first(system.tangents.variables)) {
    const int count = expr::ElementCount(each.size);
    for (VectorXd* all : {&segment.peaks, &segment.reaches})
      all->segment(first, count).setConstant(all->segment(first, count).maxCoeff());
    first += count;
  }
}

// Fills a segment from the rows of its run.
class RowTaker {
 public:
  RowTaker(const engine::System& system, const Record& record, Segment& segment)
      : own_(static_cast<Index>(system.tangents.columns)),
        directions_(system.tangents.count()),
        record_(record),
        segment_(segment),
        row_(segment.first_row) {
    segment.first = record.FirstOf(segment.first_row);
    const Index count = record.FirstOf(segment.end_row) - segment.first;
    base::NeedMemory(count * directions_ * sizeof(double));
    segment.fitted.resize(count);
    segment.slopes.resize(count, directions_);
    segment.ended.reset();
  }

  bool is_done() const { return row_ == segment_.end_row; }

  void Take(const solve::Rows& rows) {
    // An event that stops the run writes a row of its own.
    int good = static_cast<int>(rows.count());
    if (good > 0 && rows.column(0).back() != record_.times[row_ + good - 1]) --good;
    Fill(row_ + good, [&](Index column, int row) { return rows.column(1 + column)[row - row_]; });
    row_ += good;
    TakeLast(rows, /*with_slopes=*/true);
  }

  void TakeLast(const solve::Rows& rows, bool with_slopes) {
    if (rows.count() == 0) return;
    last_.assign(rows.columns() - 1, 0);
    for (Index c = 0; c < (with_slopes ? std::ssize(last_) : own_); ++c)
      last_[c] = rows.column(1 + c).back();
  }

  // The last row stands for all that are missing.
  void Hold(double t) {
    Fill(segment_.end_row, [&](Index column, int) { return last_[column]; });
    segment_.ended = t;
  }

  void Cut(bool keeps_rows) {
    segment_.end_row = keeps_rows ? row_ : segment_.first_row;
    segment_.fitted.conservativeResize(keeps_rows ? done_ : 0);
    segment_.slopes.conservativeResize(keeps_rows ? done_ : 0, directions_);
  }

 private:
  void Fill(int end_row, const auto& value_at) {
    for (; done_ < segment_.fitted.size(); ++done_) {
      const Measurement& each = record_.measurements[segment_.first + done_];
      if (each.row >= end_row) break;
      segment_.fitted[done_] = value_at(each.column, each.row);
      const Index first = engine::TangentIndex(own_, directions_, each.column, 1, 0, 0);
      for (int j = 0; j < directions_; ++j)
        segment_.slopes(done_, j) = value_at(first + j, each.row);
    }
  }

  Index own_;  // Columns.
  int directions_;
  const Record& record_;
  Segment& segment_;
  int row_;
  Index done_ = 0;
  std::vector<double> last_;
};

}  // namespace

Simulator::Simulator(const Problem& problem, codegen::Cache& cache, const base::Executor& executor)
    : problem_(problem),
      cache_(cache),
      executor_(executor),
      conditions_(problem, cache, executor),
      channels_(problem.channels),
      steps_(problem.quantities.size()) {
  std::vector<double> means(problem.channels);
  for (const Experiment& each : problem.experiments) {
    for (const auto& [row, column, channel, value, noise] : each.record.measurements) {
      // Welford's recurrence.
      const double step = value - means[channel];
      means[channel] += step / static_cast<double>(++channels_[channel].count);
      channels_[channel].spread += step * (value - means[channel]);
    }
    // A node holds only variables, and so would lose a history or an event that waits.
    const bool has_only_variables = each.condition < 0 && IsOrdinary(*each.system) &&
                                    FirstDelayedEvent(*each.system) == nullptr;
    const int size = has_only_variables ? StateSizeOf(*each.system) : 0;
    models_.push_back({size <= kLargestNode ? size : 0});
  }
  for (std::size_t c = 0; Channel & each : channels_) {
    each.spread = std::sqrt(each.spread / static_cast<double>(each.count));
    each.size = std::hypot(each.spread, means[c++]);
    if (each.size == 0) each.size = 1;
    if (each.spread == 0) each.spread = each.size;
  }
}

Simulator::Code Simulator::CodeOf(int experiment, bool from_node, bool to_node) {
  Model& model = models_[experiment];
  Code& shared = from_node ? model.from_node : to_node ? model.from_start : model.whole;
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
  if (&shared == &model.whole) {
    if (auto lumped = solve::LumpedFor(*code.system, of.options)) code.system = std::move(lumped);
  }
  code.structure = std::make_shared<const codegen::Structure>(
      codegen::StructureOf(*code.system, of.options.t_start, of.options.values));
  const std::lock_guard lock(mutex_);
  return shared = code;
}

std::optional<solve::Failure> Simulator::Run(int experiment, const VectorXd& values,
                                             Segment& segment, const Record* record) {
  const std::optional<solve::Failure> failure = RunOnce(experiment, values, segment, record);
  const std::vector<Experiment::Use>& uses = problem_.experiments[experiment].uses;
  for (Index j = 0; j < std::ssize(uses) && segment.fitted.size() > 0; ++j) {
    const int quantity = uses[j].quantity;
    if (steps_[quantity] == 0) continue;
    // A side on which the run fails, or that is out of bounds, is the segment itself.
    double width = 0;
    VectorXd rise = VectorXd::Zero(segment.fitted.size());
    for (const double side : {-1, 1}) {
      VectorXd moved = values;
      const Quantity& of = problem_.quantities[quantity];
      moved[quantity] = std::clamp(values[quantity] + side * steps_[quantity], of.lower, of.upper);
      Segment other{segment.first_row, segment.end_row, segment.node};
      if (RunOnce(experiment, moved, other, record)) continue;
      rise += side * (other.fitted - segment.fitted);
      width += side * (moved[quantity] - values[quantity]);
    }
    if (width > 0) segment.slopes.col(j) = rise / width;
  }
  return failure;
}

std::optional<solve::Failure> Simulator::RunOnce(int experiment, const VectorXd& values,
                                                 Segment& segment, const Record* record) {
  const Experiment& of = problem_.experiments[experiment];
  if (record == nullptr) record = &of.record;
  if (of.condition >= 0) {
    const std::shared_ptr<const Trace> trace =
        conditions_.Run(of.condition, values, *record, segment.end_row, most_steps_);
    const std::optional<solve::Failure> failure =
        ReadOut(problem_, of, *record, values, *trace, segment);
    const std::lock_guard lock(mutex_);
    rows_read_ += segment.end_row;
    return failure;
  }
  const auto [system, structure] = CodeOf(experiment, segment.node.size() > 0, segment.has_next);
  solve::RunOptions options = of.options;
  options.times.assign(record->times.begin() + segment.first_row,
                       record->times.begin() + segment.end_row);
  for (const auto [quantity, parameter] : of.uses)
    options.values.Set(*system, parameter)[0] = values[quantity];
  if (segment.node.size() > 0) {
    options.checkpoint =
        AtNode(*system, segment.node, options.t_start, record->times[segment.first_row - 1]);
  }
  RowTaker taker(*system, *record, segment);
  const std::int64_t most_steps = std::min(most_steps_, ration_ - statistics().steps);
  const auto run = most_steps > 0
                       ? solve::Run::Create(system, options, cache_, structure)
                       : absl::ResourceExhaustedError("the runs have had all their steps");
  if (!run.ok()) {
    taker.Cut(/*keeps_rows=*/false);
    return solve::Failure{options.t_start, "", std::string(run.status().message())};
  }
  const auto is_in_time = [&] { return (*run)->statistics().steps <= most_steps; };
  std::optional<solve::Failure> failure;
  const bool has_failed = !solve::Drive(**run, executor_, [&](const solve::Rows& rows) {
    taker.Take(rows);
    return is_in_time();
  });
  {
    const std::lock_guard lock(mutex_);
    statistics_.Add((*run)->statistics());
  }
  if (!is_in_time()) {
    // Where it was cut off depends on the clock, which must not show in the result.
    taker.Cut(/*keeps_rows=*/false);
    return solve::Failure{options.t_start, "", "it takes far more steps than at the guess"};
  }
  if (has_failed) failure = (*run)->failure();
  if (!failure && taker.is_done()) {
    if (segment.has_next)
      TakeEnd(*system, (*run)->Save(), options.values, NodeSize(experiment), segment);
    return std::nullopt;
  }
  // Bounces that pile up end a run as an event that stops it does: the ball is then at rest.
  const auto is_at_fault = [&](const engine::Event& each) {
    return failure->path.starts_with(each.path);
  };
  if (failure && !segment.has_next && std::ranges::any_of(system->events, is_at_fault)) {
    options.times = {std::lerp(failure->t, options.t_start, kShareBeforePileUp)};
    const auto again = solve::Run::Create(system, options, cache_, structure);
    const auto take = [&](const solve::Rows& rows) {
      taker.TakeLast(rows, /*with_slopes=*/false);
      return true;
    };
    if (again.ok() && solve::Drive(**again, executor_, take)) failure.reset();
  }
  if (!failure && !segment.has_next) {
    taker.Hold((*run)->t());
    return std::nullopt;
  }
  taker.Cut(/*keeps_rows=*/true);
  return failure.value_or(solve::Failure{(*run)->t(), "", "an event stops it too soon"});
}

void Simulator::LimitSteps() {
  most_steps_ = kStepsAlwaysAllowed + kStepsForEachAtGuess * statistics().steps;
}

solve::Statistics Simulator::statistics() const {
  if (problem_.is_stated()) return conditions_.statistics();
  const std::lock_guard lock(mutex_);
  return statistics_;
}

std::int64_t Simulator::evaluations() const {
  std::int64_t rows = 0;
  for (const Experiment& each : problem_.experiments) rows += std::ssize(each.record.times);
  const std::lock_guard lock(mutex_);
  return (statistics_.rows + rows_read_ + rows / 2) / rows;
}

}  // namespace malkus::calibrate
