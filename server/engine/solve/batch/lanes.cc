#include "server/engine/solve/batch/lanes.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace malkus::solve {
namespace {

using codegen::PointLayout;
using codegen::Slot;

constexpr std::size_t kValuesPerLane = 512;
// Stiffness costs lanes little until it has lasted for some hundreds of steps.
constexpr std::int64_t kLaneReviewSteps = 128;
constexpr int kStiffLaneReviews = 3;
// A run whose steps fall so far below their mean is left to its Run, whose watchdog can judge it.
constexpr double kLaneSlowdown = 1e6;

std::vector<expr::NodeId> ConstantsAndGuards(const codegen::Program& program) {
  std::vector<expr::NodeId> nodes;
  for (const codegen::Store& constant : program.run_constants) nodes.push_back(constant.value);
  for (const codegen::Switch& each : program.system.switches) nodes.push_back(each.guard);
  return nodes;
}

}  // namespace

void SetVaried(std::span<const Batch::Varied> varied, std::span<const double> values,
               Problem& problem) {
  for (std::size_t i = 0; i < varied.size(); ++i) {
    problem.values().Set(problem.system(), varied[i].parameter)[varied[i].element] = values[i];
  }
}

Lanes::Lanes(std::shared_ptr<const codegen::Program> program, Problem problem,
             std::span<const Batch::Varied> varied, std::int64_t first_row, Host& host)
    : program_(std::move(program)),
      problem_(std::move(problem)),
      varied_(varied),
      first_row_(first_row),
      host_(host),
      points_(program_->system.point.size() * kCount),
      work_(program_->work_size),
      guard_peaks_(problem_.relative() ? program_->system.point.guards.size() * kCount : 0),
      point_(program_->system.point, problem_.first_floor()),
      modes_(program_->system, problem_, point_),
      leaves_(problem_.ProgramLeaves(point_)),
      start_values_(problem_.system().graph,
                    OfEachVariable(problem_.system(), &engine::Variable::initial)),
      run_constants_(program_->system.graph, ConstantsAndGuards(*program_)),
      columns_(program_->system.graph, program_->system.columns),
      rows_(kCount, Rows::Holding(kValuesPerLane, ColumnCount(problem_.system()),
                                  problem_.grid().last_row + 1 - first_row)) {
  for (const codegen::Block& block : program_->row_values) {
    row_values_.push_back(At({codegen::Buffer::kWork, block.offset}).data());
  }
  WriteConstants(*program_, leaves_, work_.data());
  std::ranges::fill((*this)[Slot::kLeastMargin], 1.0);  // For a program with no guards.
}

void Lanes::Select(int lane) { SetVaried(varied_, lanes_[lane].values, problem_); }

bool Lanes::Begin(int lane, std::span<const double> values) {
  lanes_[lane] = {.values = values, .next_row = first_row_};
  Select(lane);
  const bool is_placed = PlaceStart();
  for (const auto& [to, node] : program_->run_constants) At(to)[lane] = run_constants_[node][0];
  // A Run costs as much to set up as some hundreds of steps in a lane, and most never need one.
  if (!is_placed || !problem_.system().events.empty()) return false;
  Enter(lane, point_);
  return true;
}

// Gives the point the start values and their modes, and evaluates the run's constants.
bool Lanes::PlaceStart() {
  start_values_.Evaluate(leaves_);
  bool finite = true;
  for (std::size_t i = 0; const engine::Variable& variable : problem_.system().variables) {
    finite &= std::isfinite(point_.variable(i++)[0] = start_values_[variable.initial][0]);
  }
  point_.elapsed() = 0;
  std::ranges::fill(point_.peaks(), 0.0);
  // A guard reads only earlier modes, so each round settles at least one more.
  for (bool changed = true; std::exchange(changed, false);) {
    run_constants_.Evaluate(leaves_);
    for (const codegen::Switch& each : program_->system.switches) {
      const double mode = modes_.ModeOf(each.offset, run_constants_[each.guard][0], 0);
      if (!std::isfinite(mode)) return false;
      changed = changed || mode != modes_.mode(each.offset);
      modes_.Enter(each.offset, mode);
    }
  }
  return finite;
}

void Lanes::Enter(int lane, const Point& point) {
  const std::int64_t end = point.layout().Of(Point::PerGuard::kValue).offset;
  for (std::int64_t i = 0; i < end; ++i) InPoint(i)[lane] = point.data()[i];
  for (std::size_t i = lane; i < guard_peaks_.size(); i += kCount) guard_peaks_[i] = 0;
  lanes_[lane].holds_run = needs_probe_ = true;
}

// The floors are left out, since a step that was not taken may have set them.
void Lanes::Read(int lane, const Point& point) const {
  point.elapsed() = elapsed()[lane];
  for (const codegen::Block& block : program_->table.states.blocks) {
    point.state()[block.offset] = InPoint(PointLayout::kState + block.offset)[lane];
    point.peaks()[block.offset] = At(point.layout().Peaks() + block.offset)[lane];
  }
}

bool Lanes::HandTo(Run& run, int lane) {
  auto& stepper = static_cast<Stepper&>(*run.impl_);
  Lane& each = lanes_[lane];
  if (!stepper.has_point() && !stepper.has_failed() && !stepper.TakeTurn()) return false;
  stepper.PauseAtPlainSteps(each.may_return);
  stepper.SkipToRow(each.next_row);
  if (!std::exchange(each.has_moved, false) || stepper.has_failed()) return true;
  Read(lane, stepper.point());
  const std::span<double> magnitudes = stepper.point().guards(Point::PerGuard::kMagnitude);
  for (std::size_t i = 0; i < guard_peaks_.size() / kCount; ++i) {
    magnitudes[i] = guard_peaks_[i * kCount + lane];
  }
  stepper.GoOnFromLane(each.sizes);
  return true;
}

bool Lanes::TakeFrom(Run& run, int lane) {
  auto& stepper = static_cast<Stepper&>(*run.impl_);
  Lane& each = lanes_[lane];
  each.next_row = stepper.next_row();
  if (!stepper.is_at_plain_step()) return false;
  each.limit = stepper.plain_until();
  each.sizes = stepper.step_sizes();
  Enter(lane, stepper.point());
  return true;
}

void Lanes::Complete(int lane, double t, Statistics& statistics) const {
  const Grid& grid = problem_.grid();
  statistics.steps += lanes_[lane].steps;
  // Those that were skipped count as well.
  statistics.rows = std::min(statistics.rows, grid.RowsBefore(t - grid.t_start) + 1);
}

void Lanes::Round() { has_rows_due_ ? WriteRows() : Step(); }

// TaylorIntegrator's step, with each kernel called once for all lanes.
void Lanes::Step() {
  const codegen::Kernels& kernels = program_->kernels;
  const Values t = elapsed();
  const Values h = (*this)[Slot::kStep];
  const Values radius = (*this)[Slot::kRadius];
  const double span = problem_.grid().span;
  if (std::exchange(needs_probe_, false)) Call(kernels.probe);
  const double* const magnitudes = At(point_.layout().Of(Point::PerGuard::kMagnitude)).data();
  for (std::size_t i = 0; i < guard_peaks_.size(); ++i) {
    guard_peaks_[i] = std::max(guard_peaks_[i], magnitudes[i]);
  }
  std::ranges::copy(t, (*this)[Slot::kStepStart].begin());
  Call(kernels.expand);
  for (int i = 0; i < kCount; ++i) h[i] = lanes_[i].sizes.Expected(span);
  Call(kernels.measure);
  for (int i = 0; i < kCount; ++i) {
    h[i] = lanes_[i].holds_run ? lanes_[i].sizes.Propose(radius[i], t[i], span - t[i]) : 0;
    t[i] += h[i];
  }
  if (kernels.screen != nullptr) Call(kernels.screen);
  Call(kernels.advance);
  Call(kernels.probe);
  Call(kernels.check);
  const Values error = (*this)[Slot::kError];
  if (kernels.survey != nullptr) AddDoubts(error);
  const Values margin = (*this)[Slot::kLeastMargin];
  for (int i = 0; i < kCount; ++i) {
    Lane& each = lanes_[i];
    if (!each.holds_run) continue;
    const bool is_plain = h[i] > 0 && margin[i] > 0 && t[i] < each.limit;
    if (is_plain && error[i] <= 1) {
      Accept(i);
      continue;
    }
    Retreat(i);
    if (!is_plain ||
        each.sizes.Shorten(h[i], t[i], error[i], program_->table.order) <= StepSizes::Least(t[i])) {
      Yield(i, /*may_return=*/true);
    }
  }
}

// Counts what may hide within a step as an error of that step.
void Lanes::AddDoubts(Values error) {
  Call(program_->kernels.survey);
  const Values unresolved = (*this)[Slot::kUnresolved];
  bool bounded = false;
  for (int i = 0; i < kCount; ++i) {
    if (!lanes_[i].holds_run || unresolved[i] <= 0 || !(error[i] <= 1)) continue;
    if (!std::exchange(bounded, true)) {
      UnboundOperandsWithoutSeries(*program_, work_.data(), kCount);
      Call(program_->kernels.bound);
    }
    if (!((*this)[Slot::kDoubtOfRates][i] <= 1 && (*this)[Slot::kDoubtOfGuards][i] <= 1))
      error[i] = 2;
  }
}

bool Lanes::IsStiffOrStalling(int lane) {
  Lane& each = lanes_[lane];
  const double h = (*this)[Slot::kStep][lane];
  const double t = elapsed()[lane];
  const double left = problem_.grid().span - t;
  const TableView table{program_->table, &At(program_->table.begin)[lane], kCount};
  const bool stiff =
      each.sizes.LooksStiff(h, left, table, &At(point_.layout().Floors())[lane], problem_.rtol());
  each.stiff_reviews = stiff ? each.stiff_reviews + 1 : 0;
  return each.stiff_reviews >= kStiffLaneReviews ||
         (left > h && kLaneSlowdown * h * static_cast<double>(each.steps) <= t);
}

inline void Lanes::Accept(int lane) {
  Lane& each = lanes_[lane];
  const Grid& grid = problem_.grid();
  double& t = elapsed()[lane];
  each.sizes.Try((*this)[Slot::kStep][lane]);
  if (++each.steps % kLaneReviewSteps == 0 && IsStiffOrStalling(lane)) {
    Retreat(lane);
    return Yield(lane, /*may_return=*/false);
  }
  each.has_moved = true;
  if (t >= grid.span - SameInstant(grid.span)) t = grid.span;
  if (each.next_row < grid.last_row) {
    each.rows_due = grid.RowsBefore(t - SameInstant(t));
    has_rows_due_ = has_rows_due_ || each.next_row < each.rows_due;
  }
  if (t == grid.span) FinishIfDone(lane);
}

void Lanes::Retreat(int lane) {
  const codegen::SeriesTable& table = program_->table;
  elapsed()[lane] = (*this)[Slot::kStepStart][lane];
  for (const codegen::Block& block : table.states.blocks) {
    InPoint(PointLayout::kState + block.offset)[lane] = At(table.At(0, block.offset))[lane];
  }
  needs_probe_ = true;
}

void Lanes::WriteRows() {
  const Grid& grid = problem_.grid();
  const Values row = (*this)[Slot::kFirstRow];
  for (int i = 0; i < kCount; ++i) row[i] = grid.Tick(lanes_[i].next_row);
  Call(program_->kernels.rows);
  const Values fault = (*this)[Slot::kRowFault];
  has_rows_due_ = false;
  for (int i = 0; i < kCount; ++i) {
    Lane& each = lanes_[i];
    if (!each.holds_run || each.next_row >= each.rows_due) continue;
    if (fault[i] != 0) {
      Retreat(i);
      Yield(i, /*may_return=*/false);
      continue;
    }
    Rows& rows = rows_[i];
    double* to = rows.end_of_column(0);
    for (const double* const values : row_values_) {
      *to = values[i];
      to += rows.capacity();
    }
    if (!grid.is_even()) *rows.end_of_column(0) = grid.Time(each.next_row);
    rows.Extend(1);
    if (rows.full()) Flush(i);
    if (++each.next_row < each.rows_due) {
      has_rows_due_ = true;
    } else if (elapsed()[i] == grid.span) {
      FinishIfDone(i);
    }
  }
}

void Lanes::FinishIfDone(int lane) {
  if (lanes_[lane].next_row < lanes_[lane].rows_due) return;
  Select(lane);
  Read(lane, point_);
  columns_.Evaluate(leaves_);
  if (AppendRow(problem_.grid().t_end, columns_, program_->system.columns, rows_[lane])) {
    Retreat(lane);
    return Yield(lane, /*may_return=*/false);
  }
  Flush(lane);
  lanes_[lane].holds_run = false;
  host_.Finish(lane);
}

void Lanes::Flush(int lane) {
  if (rows_[lane].count() > 0) host_.Add(lane, rows_[lane]);
  rows_[lane].Clear();
}

void Lanes::Yield(int lane, bool may_return) {
  Flush(lane);
  lanes_[lane].holds_run = false;
  lanes_[lane].may_return = may_return;
  lanes_[lane].rows_due = 0;
  host_.Yield(lane);
}

}  // namespace malkus::solve
