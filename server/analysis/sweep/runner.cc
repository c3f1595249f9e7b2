#include "server/analysis/sweep/runner.h"

#include <algorithm>
#include <string>
#include <utility>

#include "server/analysis/sweep/lane_reducer.h"
#include "server/base/messages.h"
#include "server/engine/codegen/llvm/generation.h"
#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/stopwatch.h"
#include "server/language/diagnostics.h"
#include "server/language/flatten/prepare.h"

namespace malkus::sweep {
namespace {

using expr::Cat;

// A shape that has been forgotten is flattened again. These keep a few small ones, or one large
// one.
constexpr std::size_t kMostShapes = 32;
constexpr std::int64_t kMostNodesOfShapes = 200'000;
// Setting up the runs of more takes longer than a worker's turn.
constexpr int kMostNodesToLearnInTurn = 2'000;

bool HaveSameColumns(const engine::System& a, const engine::System& b) {
  return std::ranges::equal(
      a.columns, b.columns, [&](const engine::Named& x, const engine::Named& y) {
        return x.name == y.name && a.graph.size(x.node) == b.graph.size(y.node);
      });
}

// The first fault, on one line.
solve::Failure FailureOfModel(const absl::Status& status, double t) {
  v1::Problems problems;
  if (const auto bytes = status.GetPayload(std::string(language::kProblemsTypeUrl));
      !bytes.has_value() || !problems.ParseFromString(std::string(*bytes)) ||
      problems.problems().empty()) {
    return {t, "", std::string(status.message())};
  }
  const v1::Problem& first = problems.problems(0);
  return {t, first.path(), Cat(first.path(), first.path().empty() ? "" : ": ", first.message())};
}

}  // namespace

Runner::Runner(std::shared_ptr<const Plan> plan, codegen::Cache& cache)
    : plan_(std::move(plan)), cache_(cache) {}

void Runner::Start(const Runs& block) {
  block_ = block;
  outcomes_.clear();
  started_ = published_ = 0;
  need_ = Need::kAdvance;
}

void Runner::Advance(std::chrono::steady_clock::time_point deadline) {
  using enum solve::Run::Progress;
  const solve::Stopwatch stopwatch(totals_.statistics.solve_seconds);
  // Here and not in Start(), so that the workers share this too.
  if (outcomes_.empty()) {
    outcomes_.resize(block_.count);
    values_.resize(block_.count * plan_->design.width());
    for (std::size_t i = 0; i < block_.count; ++i) plan_->design.Fill(block_[i], ValuesOf(i));
  }
  // Another runner has learnt it, so it cannot fail.
  if (solvers_.empty() && plan_->shape.system->graph.node_count() <= kMostNodesToLearnInTurn)
    Learn(plan_->shape).IgnoreError();
  while (batch_ != nullptr || started_ < block_.count) {
    if (batch_ == nullptr && !StartStretch()) {
      need_ = Need::kPrepare;
      break;
    }
    solve::Run::Progress progress =
        batch_has_finished_ ? kFinished : batch_->Advance(*this, deadline);
    batch_has_finished_ = progress == kFinished;
    if (batch_has_finished_ && plan_->reduction.lyapunov) progress = Measure(deadline);
    if (progress == kNeedsCompilation) need_ = Need::kCompile;
    if (progress != kFinished) break;
    batch_ = nullptr;
    if (std::chrono::steady_clock::now() >= deadline) break;
  }
  Publish();
  if (published_ == block_.count && batch_ == nullptr) need_ = Need::kStart;
}

absl::Status Runner::Prepare(const v1::SweepRequest& request, const base::Limits& limits) {
  need_ = Need::kAdvance;
  absl::StatusOr<Shape> shape = plan_->shape;
  if (!shape->Fits(ValuesOf(started_))) {
    const solve::Stopwatch stopwatch(totals_.statistics.compile_seconds);
    const auto model = language::Prepare(request.model(), request.options().overrides(), limits,
                                         plan_->design.PathsOf(block_[started_]));
    shape = model.ok() ? absl::StatusOr<Shape>(Shape{model->system, model->varied, model->ranges})
                       : model.status();
  }
  if (shape.ok() && !HaveSameColumns(*shape->system, *plan_->shape.system)) {
    shape = absl::InvalidArgumentError(
        "these values change the number of columns; record only what has one size in every run");
  }
  if (shape.ok()) return Learn(*std::move(shape)).status();
  if (!absl::IsInvalidArgument(shape.status())) return shape.status();
  const solve::Failure failure = FailureOfModel(shape.status(), plan_->options.t_start);
  Conclude(started_++, &failure);
  return absl::OkStatus();
}

absl::Status Runner::Compile() {
  const solve::Stopwatch stopwatch(totals_.statistics.compile_seconds);
  const codegen::GenerationWatch watch;
  // A compiler that dies says nothing of the runs, so it ends the sweep and fails none of them.
  if (meter_ != nullptr) {
    if (!meter_->Compile()) return absl::AbortedError(meter_->failure().cause);
  } else if (const absl::Status status = batch_->Compile(); !status.ok()) {
    return absl::AbortedError(status.message());
  }
  if (watch.saw_any()) totals_.statistics.cache_hit = false;
  need_ = Need::kAdvance;
  return absl::OkStatus();
}

absl::StatusOr<std::size_t> Runner::Learn(Shape shape) {
  const solve::Stopwatch stopwatch(totals_.statistics.compile_seconds);
  solve::Batch::Plan plan{
      .system = shape.system, .options = plan_->options, .one_by_one = plan_->trajectories};
  convert::RangeWatch watch(shape.ranges, plan.system);
  for (const language::VariedParameter& each : shape.varied) plan.varied.push_back(each.parameter);
  if (shape.system->seed_parameter >= 0) plan.varied.push_back(shape.system->seed_parameter + 1);
  if (!plan_->needs_rows()) {
    plan.rows_from = plan_->reduction.after;
    plan.last_row_only = !plan_->reduction.needs_all_rows() && watch.empty();
    plan.reducer = LaneReducerOf(plan_->reduction, watch.own_columns(), !watch.empty());
  }
  const std::size_t row_width = solve::ColumnCount(*plan.system);
  auto batch = solve::Batch::Create(std::move(plan), cache_);
  if (!batch.ok()) return batch.status();
  absl::StatusOr<std::shared_ptr<const lyapunov::Subject>> subject = nullptr;
  if (plan_->reduction.lyapunov) subject = lyapunov::SubjectOf(*shape.system, plan_->options, 1);
  if (!subject.ok()) return subject.status();

  std::int64_t nodes = shape.system->graph.node_count();
  for (const Solver& each : solvers_) nodes += each.shape.system->graph.node_count();
  if (!solvers_.empty() && (solvers_.size() == kMostShapes || nodes > kMostNodesOfShapes))
    solvers_.pop_back();
  solvers_.push_front({std::move(shape), *std::move(batch), std::move(watch), *subject, row_width});
  return solvers_.front().batch->lanes();
}

std::span<double> Runner::ValuesOf(std::size_t position) {
  const std::size_t width = plan_->design.width();
  return std::span(values_).subspan(position * width, width);
}

bool Runner::StartStretch() {
  const auto solver = std::ranges::find_if(
      solvers_, [this](const Solver& each) { return each.shape.Fits(ValuesOf(started_)); });
  if (solver == solvers_.end()) return false;
  stretch_ = started_;
  while (started_ < block_.count && solver->shape.Fits(ValuesOf(started_))) ++started_;
  batch_ = solver->batch.get();
  solver_ = &*solver;
  batch_has_finished_ = false;
  measured_ = stretch_;
  std::vector<double> values;
  values.reserve((started_ - stretch_) * (plan_->design.width() + 1));
  for (std::size_t i = stretch_; i < started_; ++i) {
    std::ranges::copy(ValuesOf(i), std::back_inserter(values));
    if (solver->shape.system->seed_parameter >= 0) values.push_back(static_cast<double>(block_[i]));
  }
  batch_->Start(started_ - stretch_, std::move(values));
  return true;
}

Runner::Tally& Runner::TallyOf(std::size_t run) {
  std::unique_ptr<Tally>& tally = outcomes_[stretch_ + run].tally;
  if (tally == nullptr && spare_tallies_.empty()) {
    tally = std::make_unique<Tally>(
        Tally{{plan_->reduction, solver_->watch.own_columns()}, solver_->watch});
  } else if (tally == nullptr) {
    tally = std::move(spare_tallies_.back());
    spare_tallies_.pop_back();
    tally->reducer.Reset();
    tally->watch = solver_->watch;
  }
  return *tally;
}

void Runner::Forget(std::size_t run) { outcomes_[stretch_ + run] = {}; }

void Runner::AddReduced(std::size_t run, solve::Outputs outputs) {
  Tally& tally = TallyOf(run);
  const solve::Outputs extremes = outputs.From(tally.reducer.Take(outputs));
  if (tally.watch.empty()) return;
  // Two rows stand for all.
  solve::Rows rows(solver_->row_width, 2);
  for (std::size_t i = 0; i < 2 * (rows.columns() - 1); ++i)
    rows.end_of_column(1 + i % (rows.columns() - 1))[i / (rows.columns() - 1)] = extremes[i];
  rows.Extend(2);
  tally.watch.Add(rows);
}

void Runner::Add(std::size_t run, const solve::Rows& rows) {
  Outcome& outcome = outcomes_[stretch_ + run];
  const std::size_t columns = solver_->watch.own_columns();
  TallyOf(run).reducer.Add(rows);
  outcome.tally->watch.Add(rows);
  if (!plan_->needs_rows() || rows.count() == 0) return;

  auto& kept = *outcome.result().mutable_rows();
  const int count = static_cast<int>(rows.count() * columns);
  kept.Reserve(kept.size() + count);
  double* first = kept.AddNAlreadyReserved(count);
  for (std::size_t c = 0; c < columns; ++c) {
    const std::span<const double> column = rows.column(c);
    for (std::size_t r = 0; r < column.size(); ++r) first[r * columns + c] = column[r];
  }
}

void Runner::End(std::size_t run, const solve::Statistics& statistics,
                 const solve::Failure* failure) {
  totals_.statistics.Add(statistics);
  Outcome& outcome = outcomes_[stretch_ + run];
  outcome.stopped = statistics.stopped;
  const bool has_rows = outcome.tally != nullptr && !outcome.tally->reducer.empty();
  if (failure == nullptr && has_rows && plan_->reduction.lyapunov) return;
  if (failure != nullptr || has_rows) return Conclude(stretch_ + run, failure);
  const std::string why =
      solve::HasRecordingEvents(*plan_->shape.system)
          ? base::Mention("overrides.rows_when") + " never turns true from this time on"
          : "an event had stopped the run before this time (" + base::Mention("after") + ")";
  const solve::Failure no_rows{plan_->reduction.after.value_or(plan_->options.t_start), "",
                               why + ", so it has no rows to reduce"};
  Conclude(stretch_ + run, &no_rows);
}

solve::Run::Progress Runner::Measure(std::chrono::steady_clock::time_point deadline) {
  using enum solve::Run::Progress;
  for (; measured_ < started_; ++measured_) {
    if (outcomes_[measured_].ended) continue;
    if (meter_ == nullptr) {
      const engine::System& system = *solver_->shape.system;
      solve::RunOptions options = plan_->options;
      for (std::size_t i = 0; const language::VariedParameter& each : solver_->shape.varied)
        options.values.Set(system, each.parameter)[0] = ValuesOf(measured_)[i++];
      if (system.seed_parameter >= 0) {
        options.values.Set(system, system.seed_parameter + 1)[0] =
            static_cast<double>(block_[measured_]);
      }
      meter_ = std::make_unique<lyapunov::Meter>(solver_->subject, std::move(options),
                                                 plan_->reduction.after, /*insists=*/true, cache_);
    }
    const solve::Run::Progress progress = meter_->Advance(deadline);
    if (progress != kFinished && progress != kFailed) return progress;
    const std::unique_ptr<lyapunov::Meter> meter = std::move(meter_);
    if (progress == kFinished) {
      const auto exponents = SpectrumOf(meter->marks(), plan_->options.t_start).exponents;
      if (!exponents.empty()) outcomes_[measured_].result().set_lyapunov(exponents[0].value);
    }
    const solve::Statistics& more = meter->statistics();
    totals_.statistics.Add({more.solver, more.steps, more.switches, more.events});
    Conclude(measured_, progress == kFailed ? &meter->failure() : nullptr);
  }
  return kFinished;
}

void Runner::Conclude(std::size_t position, const solve::Failure* failure) {
  constexpr std::size_t kLongestText = 2'000;
  Outcome& outcome = outcomes_[position];
  Tally* const tally = outcome.tally.get();
  if (tally != nullptr && !tally->watch.empty()) {
    if (const auto outside = tally->watch.Warnings(); !outside.empty())
      outcome.result().set_left_range(outside[0].path());
  }
  if (failure != nullptr) {
    v1::RunFailure& message = *outcome.result().mutable_failure();
    message.set_t(failure->t);
    message.set_path(language::Shortened(failure->path, kLongestText));
    message.set_cause(language::Shortened(failure->cause, kLongestText));
    ++totals_.failed;
  } else if (const std::size_t count = tally->reducer.statistic_count();
             outcome.message == nullptr && plan_->has_plain_results()) {
    statistics_.resize(block_.count * count);
    tally->reducer.WriteStatistics(statistics_.data() + position * count);
  } else {
    auto& statistics = *outcome.result().mutable_statistics();
    statistics.Resize(static_cast<int>(count), 0);
    tally->reducer.WriteStatistics(statistics.mutable_data());
    tally->reducer.AddMaxima(outcome.result());
  }
  ++totals_.ended;
  outcome.ended = true;
  if (tally != nullptr) spare_tallies_.push_back(std::move(outcome.tally));
}

void Runner::Publish() {
  while (published_ < block_.count) {
    Outcome& outcome = outcomes_[published_];
    // A run in a lane may yet start again.
    if (!outcome.ended && (outcome.message == nullptr || outcome.message->rows().empty() ||
                           solver_->batch->lanes() > 1))
      return;
    if (outcome.message == nullptr) {
      PublishPlain();
      continue;
    }
    const std::unique_ptr<v1::RunResult> result = std::move(outcome.message);
    result->set_run(block_[published_]);
    result->set_stopped(outcome.stopped);
    result->set_continued(!outcome.ended);
    const std::span<const double> values = ValuesOf(published_);
    if (outcome.ended) result->mutable_values()->Add(values.begin(), values.end());
    Pack(*result, parcels_);
    if (!outcome.ended) return;
    ++published_;
  }
}

void Runner::PublishPlain() {
  const std::size_t first = published_;
  const bool stopped = outcomes_[first].stopped;
  const auto is_alike = [&](const Outcome& each) {
    return each.ended && each.message == nullptr && each.stopped == stopped;
  };
  while (published_ < block_.count && is_alike(outcomes_[published_])) ++published_;
  const std::size_t count = published_ - first;
  const auto share_of = [&](const std::vector<double>& numbers) {
    const std::size_t each = numbers.size() / block_.count;
    return std::span(numbers).subspan(first * each, count * each);
  };
  Pack({{block_[first], block_.stride, count}, share_of(values_), share_of(statistics_), stopped},
       plan_->packed, parcels_);
}

}  // namespace malkus::sweep
