#include "server/engine/solve/batch/lanes.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace malkus::solve {
namespace {

using codegen::Slot;

constexpr std::size_t kValuesPerLane = 512;
// Stiffness costs lanes little until it has lasted for some hundreds of steps.
constexpr std::int64_t kLaneReviewSteps = 128;
constexpr int kStiffLaneReviews = 3;
// A run whose steps fall so far below their mean is left to a Run, whose watchdog can judge it.
constexpr double kLaneSlowdown = 1e6;

std::vector<expr::NodeId> ConstantsAndGuards(const codegen::Program& program) {
  std::vector<expr::NodeId> nodes;
  for (const codegen::Store& constant : program.run_constants) nodes.push_back(constant.value);
  for (const codegen::Switch& each : program.system.switches) nodes.push_back(each.guard);
  return nodes;
}

}  // namespace

Lanes::Lanes(std::shared_ptr<const codegen::Program> program, const Problem& problem,
             std::int64_t first_row, Hooks hooks)
    : program_(std::move(program)),
      problem_(problem),
      first_row_(first_row),
      hooks_(std::move(hooks)),
      points_(program_->system.point.size() * kLanes),
      work_(program_->work_size),
      point_(program_->system.point, problem.first_floor()),
      cells_(program_->system, problem, point_),
      parameters_(codegen::ParametersOf(problem.system())),
      leaves_(problem.ProgramLeaves(point_)),
      start_values_(problem.system().graph,
                    OfEachVariable(problem.system(), &engine::Variable::initial)),
      run_constants_(program_->system.graph, ConstantsAndGuards(*program_)),
      columns_(program_->system.graph, program_->system.columns) {
  const std::size_t columns = ColumnCount(problem.system());
  const auto rows = static_cast<std::size_t>(problem.grid().last_row - first_row);
  rows_.assign(kLanes, Rows(columns, 1 + std::min(rows, kValuesPerLane / columns)));
  for (const codegen::Block& block : program_->row_values) {
    row_values_.push_back(At({codegen::Buffer::kWork, block.offset}).data());
  }
  WriteConstants(*program_, leaves_, work_.data());
  std::ranges::fill((*this)[Slot::kLeastMargin], 1.0);  // For a program with no guards.
}

Lanes::Values Lanes::At(codegen::Address address) const {
  const AlignedBuffer& buffer = address.buffer == codegen::Buffer::kPoint ? points_ : work_;
  return Values(buffer.data() + address.offset * kLanes, kLanes);
}

void Lanes::Round(Batch::Observer& observer) {
  if (has_rows_due_) return WriteRows(observer);
  if (busy_ < kLanes) Fill();
  if (busy_ > 0) Step(observer);
}

void Lanes::Fill() {
  for (int lane = 0; lane < kLanes && next_run_ < runs_; ++lane) {
    if (lanes_[lane].busy) continue;
    const std::size_t run = next_run_++;
    if (!Begin(lane, run)) hooks_.give_up(run);
  }
}

bool Lanes::Begin(int lane, std::size_t run) {
  hooks_.select(run);
  start_values_.Evaluate(parameters_);
  const std::vector<engine::Variable>& variables = problem_.system().variables;
  point_.elapsed() = 0;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const double value = start_values_[variables[i].initial][0];
    if (!std::isfinite(value)) return false;
    point_.variable(i)[0] = value;
  }
  // A guard reads only earlier modes, so each round settles at least one more.
  for (bool changed = true; std::exchange(changed, false);) {
    run_constants_.Evaluate(leaves_);
    for (const codegen::Switch& each : program_->system.switches) {
      const double mode = cells_.CellOf(each.offset, run_constants_[each.guard][0], 0);
      if (!std::isfinite(mode)) return false;
      changed = changed || mode != cells_.mode(each.offset);
      cells_.Enter(each.offset, mode);
    }
  }
  for (const auto& [to, node] : program_->run_constants) At(to)[lane] = run_constants_[node][0];
  for (std::int64_t i = 0; i < point_.layout().Of(Point::PerGuard::kValue).offset; ++i) {
    At({codegen::Buffer::kPoint, i})[lane] = point_.data()[i];
  }
  lanes_[lane] = {.busy = true, .run = run, .next_row = first_row_};
  rows_[lane].Clear();
  ++busy_;
  return true;
}

void Lanes::Step(Batch::Observer& observer) {
  const codegen::Kernels& kernels = program_->kernels;
  const Values t = elapsed();
  const Values h = (*this)[Slot::kStep];
  const Values radius = (*this)[Slot::kRadius];
  const double span = problem_.grid().span;
  std::ranges::copy(t, (*this)[Slot::kStepStart].begin());
  Call(kernels.expand);
  for (int i = 0; i < kLanes; ++i) h[i] = lanes_[i].sizes.Expected(span);
  Call(kernels.measure);
  for (int i = 0; i < kLanes; ++i) {
    h[i] = lanes_[i].busy ? lanes_[i].sizes.Propose(radius[i], t[i], span - t[i]) : 0;
    t[i] += h[i];
  }
  if (kernels.screen != nullptr) Call(kernels.screen);
  Call(kernels.advance);
  Call(kernels.probe);
  Call(kernels.check);
  const Values error = (*this)[Slot::kError];
  if (kernels.survey != nullptr) AddDoubts(error);
  const Values margin = (*this)[Slot::kLeastMargin];
  for (int i = 0; i < kLanes; ++i) {
    if (!lanes_[i].busy) continue;
    if (h[i] == 0 || !(error[i] <= 1 && margin[i] > 0 ? Accept(i) : Reject(i))) {
      GiveUp(i, observer);
    } else if (t[i] == span) {
      EndIfDone(i, observer);
    }
  }
}

// Counts what may hide within a step as an error of that step.
void Lanes::AddDoubts(Values error) {
  Call(program_->kernels.survey);
  const Values unresolved = (*this)[Slot::kUnresolved];
  bool bounded = false;
  for (int i = 0; i < kLanes; ++i) {
    if (!lanes_[i].busy || unresolved[i] <= 0 || !(error[i] <= 1)) continue;
    if (!std::exchange(bounded, true)) {
      UnboundOperandsWithoutSeries(*program_, work_.data(), kLanes);
      Call(program_->kernels.bound);
    }
    if (!((*this)[Slot::kDoubtOfRates][i] <= 1 && (*this)[Slot::kDoubtOfGuards][i] <= 1))
      error[i] = 2;
  }
}

inline bool Lanes::Accept(int lane) {
  Lane& each = lanes_[lane];
  const Grid& grid = problem_.grid();
  const double h = (*this)[Slot::kStep][lane];
  double& t = elapsed()[lane];
  each.sizes.Try(h);
  if (t >= grid.span - SameInstant(grid.span)) t = grid.span;
  if (each.next_row < grid.last_row) {
    each.rows_due = grid.RowsBefore(t - SameInstant(t));
    has_rows_due_ = has_rows_due_ || each.next_row < each.rows_due;
  }
  if (++each.steps % kLaneReviewSteps != 0) return true;
  const TableView table{program_->table, &At(program_->table.begin)[lane], kLanes};
  const bool stiff = each.sizes.LooksStiff(h, grid.span - t, table,
                                           &At(point_.layout().Floors())[lane], problem_.rtol());
  each.stiff_reviews = stiff ? each.stiff_reviews + 1 : 0;
  return each.stiff_reviews < kStiffLaneReviews &&
         (t == grid.span || kLaneSlowdown * h * static_cast<double>(each.steps) > t);
}

// A guard that is suspect is cleared by a shorter step, unless it does reach its border. The steps
// then dwindle to nothing.
bool Lanes::Reject(int lane) {
  const codegen::SeriesTable& table = program_->table;
  const double t = elapsed()[lane] = (*this)[Slot::kStepStart][lane];
  for (const codegen::Block& block : table.states.blocks) {
    state(block.offset)[lane] = At(table.At(0, block.offset))[lane];
  }
  const double h = (*this)[Slot::kStep][lane];
  return lanes_[lane].sizes.Shorten(h, t, (*this)[Slot::kError][lane], table.order) >
         StepSizes::Least(t);
}

void Lanes::WriteRows(Batch::Observer& observer) {
  const Values row = (*this)[Slot::kFirstRow];
  for (int i = 0; i < kLanes; ++i) row[i] = static_cast<double>(lanes_[i].next_row);
  Call(program_->kernels.rows);
  const Values fault = (*this)[Slot::kRowFault];
  has_rows_due_ = false;
  for (int i = 0; i < kLanes; ++i) {
    Lane& each = lanes_[i];
    if (!each.busy || each.next_row >= each.rows_due) continue;
    if (fault[i] != 0) {
      GiveUp(i, observer);
      continue;
    }
    CopyRow(i);
    if (rows_[i].full()) {
      observer.Add(each.run, rows_[i]);
      rows_[i].Clear();
    }
    if (++each.next_row < each.rows_due) {
      has_rows_due_ = true;
    } else if (elapsed()[i] == problem_.grid().span) {
      EndIfDone(i, observer);
    }
  }
}

inline void Lanes::CopyRow(int lane) {
  Rows& rows = rows_[lane];
  double* to = rows.end_of_column(0);
  for (const double* const values : row_values_) {
    *to = values[lane];
    to += rows.capacity();
  }
  rows.Extend(1);
}

bool Lanes::WriteLastRow(int lane) {
  hooks_.select(lanes_[lane].run);
  point_.elapsed() = elapsed()[lane];
  for (const codegen::Block& block : program_->table.states.blocks) {
    point_.state()[block.offset] = state(block.offset)[lane];
    point_.peaks()[block.offset] = At(point_.layout().Peaks() + block.offset)[lane];
  }
  columns_.Evaluate(leaves_);
  std::ranges::fill(point_.peaks(), 0.0);
  Rows& rows = rows_[lane];
  std::size_t column = 0;
  *rows.end_of_column(column++) = problem_.grid().t_end;
  for (const expr::NodeId node : program_->system.columns) {
    const double value = *rows.end_of_column(column++) = columns_[node][0];
    if (!std::isfinite(value)) return false;
  }
  rows.Extend(1);
  return true;
}

void Lanes::EndIfDone(int lane, Batch::Observer& observer) {
  Lane& each = lanes_[lane];
  if (each.next_row < each.rows_due) return;
  if (!WriteLastRow(lane)) return GiveUp(lane, observer);
  each.busy = false;
  --busy_;
  observer.Add(each.run, rows_[lane]);
  observer.End(each.run,
               {.solver = "taylor", .steps = each.steps, .rows = problem_.grid().last_row + 1},
               nullptr);
}

void Lanes::GiveUp(int lane, Batch::Observer& observer) {
  lanes_[lane].busy = false;
  --busy_;
  observer.Restart(lanes_[lane].run);
  hooks_.give_up(lanes_[lane].run);
}

}  // namespace malkus::solve
