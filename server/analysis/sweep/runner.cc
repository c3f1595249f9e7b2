#include "server/analysis/sweep/runner.h"

#include <algorithm>
#include <string>
#include <utility>

#include "server/base/messages.h"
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
  // A compiler that dies says nothing of the runs, so it ends the sweep and fails none of them.
  if (meter_ != nullptr) {
    if (!meter_->Compile()) return absl::AbortedError(meter_->failure().cause);
  } else if (const absl::Status status = batch_->Compile(); !status.ok()) {
    return absl::AbortedError(status.message());
  }
  totals_.statistics.cache_hit = false;
  need_ = Need::kAdvance;
  return absl::OkStatus();
}

absl::StatusOr<std::size_t> Runner::Learn(Shape shape) {
  const solve::Stopwatch stopwatch(totals_.statistics.compile_seconds);
  solve::Batch::Plan plan{
      .system = shape.system, .options = plan_->options, .one_by_one = plan_->trajectories};
  convert::RangeWatch watch(shape.ranges, plan.system);
  for (const language::VariedParameter& each : shape.varied)
    plan.varied.push_back({each.parameter});
  if (shape.system->seed_parameter >= 0) plan.varied.push_back({shape.system->seed_parameter + 1});
  if (!plan_->needs_rows()) {
    plan.rows_from = plan_->reduction.after;
    plan.last_row_only = !plan_->reduction.needs_all_rows() && watch.empty();
  }
  auto batch = solve::Batch::Create(std::move(plan), cache_);
  if (!batch.ok()) return batch.status();
  absl::StatusOr<std::shared_ptr<const lyapunov::Subject>> subject = nullptr;
  if (plan_->reduction.lyapunov) subject = lyapunov::SubjectOf(*shape.system, plan_->options, 1);
  if (!subject.ok()) return subject.status();

  std::int64_t nodes = shape.system->graph.node_count();
  for (const Solver& each : solvers_) nodes += each.shape.system->graph.node_count();
  if (!solvers_.empty() && (solvers_.size() == kMostShapes || nodes > kMostNodesOfShapes))
    solvers_.pop_back();
  solvers_.push_front({std::move(shape), *std::move(batch), std::move(watch), *subject});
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
  for (std::size_t i = stretch_; i < started_; ++i) {
    std::ranges::copy(ValuesOf(i), std::back_inserter(values));
    if (solver->shape.system->seed_parameter >= 0) values.push_back(static_cast<double>(block_[i]));
  }
  batch_->Start(started_ - stretch_, std::move(values));
  return true;
}

void Runner::Add(std::size_t run, const solve::Rows& rows) {
  Outcome& outcome = outcomes_[stretch_ + run];
  const std::size_t columns = solver_->watch.own_columns();
  if (outcome.reducer == nullptr) {
    outcome.reducer = std::make_unique<Reducer>(plan_->reduction, columns);
    if (!solver_->watch.empty())
      outcome.watch = std::make_unique<convert::RangeWatch>(solver_->watch);
  }
  outcome.reducer->Add(rows);
  if (outcome.watch != nullptr) outcome.watch->Add(rows);
  if (!plan_->needs_rows() || rows.count() == 0) return;

  auto& kept = *outcome.result.mutable_rows();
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
  outcome.result.set_stopped(statistics.stopped);
  const bool has_rows = outcome.reducer != nullptr && !outcome.reducer->empty();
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
      if (!exponents.empty()) outcomes_[measured_].result.set_lyapunov(exponents[0].value);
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
  const std::span<const double> values = ValuesOf(position);
  outcome.result.mutable_values()->Add(values.begin(), values.end());
  if (failure == nullptr) {
    outcome.reducer->Finish(outcome.result);
  } else {
    v1::RunFailure& message = *outcome.result.mutable_failure();
    message.set_t(failure->t);
    message.set_path(language::Shortened(failure->path, kLongestText));
    message.set_cause(language::Shortened(failure->cause, kLongestText));
    ++totals_.failed;
  }
  if (const auto watch = std::move(outcome.watch); watch != nullptr) {
    if (const auto outside = watch->Warnings(); !outside.empty())
      outcome.result.set_left_range(outside[0].path());
  }
  ++totals_.ended;
  outcome.ended = true;
  outcome.reducer = nullptr;
}

void Runner::Publish() {
  for (; published_ < block_.count; ++published_) {
    Outcome& outcome = outcomes_[published_];
    if (!outcome.ended && outcome.result.rows().empty()) return;
    outcome.result.set_run(block_[published_]);
    outcome.result.set_continued(!outcome.ended);
    Pack(outcome.result, parcels_);
    if (outcome.ended) continue;
    outcome.result.Clear();
    return;
  }
}

}  // namespace malkus::sweep
