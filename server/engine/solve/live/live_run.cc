#include "server/engine/solve/live/live_run.h"

#include <algorithm>
#include <cmath>

#include "server/engine/solve/run/stepper.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// The solver goes by a run's span for what is too short to matter, and for whether a stiff method
// will pay. A live run is taken to last this many times as long as it has been asked to so far. The
// span grows when half of it is used.
constexpr double kSpanOverEnd = 4;
// For a run that has had no step. A checkpoint needs a span beyond its own time.
constexpr double kLeastSpan = 1e-200;

// With no dt, the grid's only row is at its end, which no step reaches.
RunOptions WithSpanFor(RunOptions options, const LiveTime& time) {
  options.t_start = time.t_start();
  options.t_end = time.t_start() + std::max({kSpanOverEnd * time.end().elapsed, kLeastSpan,
                                             kSpanOverEnd * SameInstant(time.t_start())});
  if (!options.dt) options.times = {options.t_end};
  return options;
}

// Where each variable begins among the elements of the state, and then each held value. The last
// is their count.
std::vector<std::size_t> OffsetsOfElements(const engine::System& system) {
  std::vector<std::size_t> offsets = {0};
  const auto add = [&](int size) { offsets.push_back(offsets.back() + expr::ElementCount(size)); };
  for (const engine::Variable& each : system.variables) add(each.size);
  for (const engine::Held& each : system.held) add(each.size);
  return offsets;
}

}  // namespace

// The part of the run that one structure serves.
struct LiveRun::Leg {
  Leg(const std::shared_ptr<const engine::System>& system, const RunOptions& options, Start start,
      std::shared_ptr<const codegen::Structure> structure, codegen::Cache& cache)
      : problem(system, start.grid, options, std::move(structure)),
        stepper(problem, options.solver, std::move(start), cache) {}

  Problem problem;
  Stepper stepper;
};

LiveRun::LiveRun(RunOptions options, const LiveTime& time, codegen::Cache& cache)
    : options_(std::move(options)), time_(time), cache_(cache) {}
LiveRun::~LiveRun() = default;

absl::StatusOr<std::unique_ptr<LiveRun>> LiveRun::Create(
    std::shared_ptr<const engine::System> system, RunOptions options, LiveCheckpoint more,
    codegen::Cache& cache) {
  std::optional<Checkpoint> checkpoint = std::exchange(options.checkpoint, std::nullopt);
  const engine::Values values = std::exchange(options.values, {});
  const LiveTime time(checkpoint ? checkpoint->t_start : options.t_start,
                      checkpoint ? checkpoint->elapsed : 0);
  if (!std::isfinite(time.t_start())) return absl::InvalidArgumentError("t_start must be finite");
  if (!checkpoint) more.starts.emplace(OffsetsOfElements(*system).back(), NAN);
  if (more.starts) checkpoint.reset();
  std::unique_ptr<LiveRun> run(new LiveRun(std::move(options), time, cache));
  auto leg = run->NewLeg({.system = std::move(system), .values = values}, time,
                         std::move(checkpoint), more.starts.value_or(std::vector<double>()));
  if (!leg.ok()) return leg.status();
  run->leg_ = *std::move(leg);
  run->more_ = std::move(more);
  return run;
}

absl::StatusOr<std::unique_ptr<LiveRun::Leg>> LiveRun::NewLeg(const Step& step,
                                                              const LiveTime& time,
                                                              std::optional<Checkpoint> checkpoint,
                                                              std::span<const double> starts) {
  const Stopwatch stopwatch(totals_.compile_seconds);
  RunOptions options = WithSpanFor(options_, time);
  options.checkpoint = std::move(checkpoint);
  options.values = step.values;
  // Formulas point into the values, so none may move when it is first set.
  for (int i = 0; i < std::ssize(step.system->parameters); ++i) options.values.Set(*step.system, i);
  absl::StatusOr<Start> start = StartOf(*step.system, options);
  if (!start.ok()) return start.status();
  std::vector<double>& state = start->checkpoint.state;
  for (std::size_t i = 0; i < starts.size(); ++i) {
    if (std::isnan(starts[i])) continue;
    (i < state.size() ? state[i] : start->checkpoint.held[i - state.size()]) = starts[i];
  }
  auto leg = std::make_unique<Leg>(
      step.system, options, *std::move(start),
      leg_ != nullptr && KeepsStructure(step) ? leg_->problem.shared_structure() : nullptr, cache_);
  leg->problem.MakeLive();
  leg->problem.set_end(time_.end());
  return leg;
}

bool LiveRun::KeepsStructure(const Step& step) const {
  const std::vector<int>& shaping = leg_->problem.structure().shaping_parameters;
  return step.system.get() == &leg_->problem.system() &&
         std::ranges::find_first_of(step.changed, shaping) == step.changed.end();
}

absl::Status LiveRun::Begin(Step step) {
  const absl::StatusOr<LiveTime> time =
      step.until ? time_.Until(*step.until) : time_.After(step.duration);
  if (!time.ok()) return time.status();
  if (!std::isfinite(time->t_start() + kSpanOverEnd * time->end().elapsed))
    return absl::InvalidArgumentError("the step is too long: the time would overflow");
  const absl::Status status = is_at_start() ? StartAgain(step, *time) : GoOn(step, *time);
  if (status.ok()) time_ = *time;
  return status;
}

absl::Status LiveRun::StartAgain(const Step& step, const LiveTime& time) {
  std::vector<double> starts = *more_.starts;
  const std::vector<std::size_t> offsets = OffsetsOfElements(*step.system);
  for (const auto& [is_held, number, first, values] : step.jumps) {
    const std::size_t part = number + (is_held ? step.system->variables.size() : 0);
    std::ranges::copy(values, &starts[offsets[part] + first]);
  }
  auto leg = NewLeg(step, time, std::nullopt, starts);
  if (!leg.ok()) return leg.status();
  totals_.cache_hit &= leg_->stepper.statistics().cache_hit;
  leg_ = *std::move(leg);
  leg_->problem.set_end(time.end());
  leg_->stepper.MoveEnd();
  more_.starts = std::move(starts);
  if (time.end().elapsed > 0) more_.starts.reset();
  return absl::OkStatus();
}

absl::Status LiveRun::GoOn(Step& step, const LiveTime& time) {
  Change change{.steers = !step.changed.empty() || !step.jumps.empty()};
  if (!KeepsStructure(step)) {
    auto leg = NewLeg(step, time, Save().first, {});
    if (!leg.ok()) return leg.status();
    // The new stepper takes the conditions as they stand, so it must learn which held before.
    change.back_to = leg_->stepper.Present();
    totals_.Add(leg_->stepper.statistics());
    leg_ = *std::move(leg);
  } else if (time.end().elapsed > leg_->problem.grid().span / 2) {
    const RunOptions options = WithSpanFor(options_, time);
    absl::StatusOr<Grid> grid = GridOf(*step.system, options, time.t_start());
    if (!grid.ok()) return grid.status();
    leg_->problem.Tune(*std::move(grid));
    change.retunes = true;
  }
  for (const int parameter : step.changed)
    leg_->problem.Tune(parameter, step.values.Of(*step.system, parameter));
  // A later set at this time repeats the instant again, unless that would undo this one.
  const bool keeps_instant = time.end().elapsed == time_.end().elapsed && step.jumps.empty();
  if (change.steers && more_.instant) {
    change.repeats = true;
    change.back_to = keeps_instant ? more_.instant : std::move(more_.instant);
  }
  if (!keeps_instant) more_.instant.reset();
  change.jumps = std::move(step.jumps);
  change_ = std::move(change);
  return absl::OkStatus();
}

void LiveRun::Apply(Change change) {
  Stepper& stepper = leg_->stepper;
  leg_->problem.set_end(time_.end());
  stepper.MoveEnd();
  if (change.retunes && !change.steers) stepper.Retune(/*repeats=*/false);
  if (!change.steers) return;
  if (change.back_to) {
    // Other equations may have other unknowns.
    std::vector<double> unknowns = stepper.Present().point.unknowns;
    if (unknowns.size() != change.back_to->point.unknowns.size())
      change.back_to->point.unknowns = std::move(unknowns);
    totals_.events -= change.back_to->fired;
  }
  if (more_.instant) events_before_repeat_ = stepper.event_count();
  stepper.Steer(change.back_to ? &*change.back_to : nullptr, change.repeats,
                std::move(change.jumps));
}

Run::Progress LiveRun::Advance(Rows& rows, Clock::time_point deadline) {
  const Stopwatch stopwatch(totals_.solve_seconds);
  Stepper& stepper = leg_->stepper;
  if (change_ && !stepper.has_finished()) {
    Rows unwanted(rows.columns(), 1);
    const Run::Progress progress = stepper.Advance(unwanted, deadline);
    if (progress != Run::Progress::kFinished) return progress;
  }
  if (change_) Apply(*std::exchange(change_, std::nullopt));
  const Run::Progress progress = stepper.Advance(rows, deadline);
  if (progress != Run::Progress::kFinished) return progress;
  // An event that a set value has fired stays fired.
  if (const auto before = std::exchange(events_before_repeat_, std::nullopt);
      before && stepper.event_count() - *before != more_.instant->fired) {
    more_.instant.reset();
  }
  if (std::optional<Instant> instant = stepper.TakeEndInstant()) more_.instant = std::move(instant);
  return progress;
}

void LiveRun::Compile() {
  const Stopwatch stopwatch(totals_.compile_seconds);
  leg_->stepper.Compile();
}

void LiveRun::CutShort() {
  time_ = LiveTime(time_.t_start(), leg_->stepper.elapsed());
  if (change_) return;
  leg_->problem.set_end(time_.end());
  leg_->stepper.MoveEnd();
}

bool LiveRun::has_stopped() const {
  return leg_->stepper.has_point() && leg_->stepper.has_stopped();
}

double LiveRun::t() const {
  const double elapsed = leg_->stepper.elapsed();
  return elapsed < time_.end().elapsed ? time_.t_start() + elapsed : time_.end().t;
}

const Failure& LiveRun::failure() const { return leg_->stepper.failure(); }

Statistics LiveRun::statistics() const {
  Statistics statistics = totals_;
  statistics.Add(leg_->stepper.statistics());
  // What has been undone may have fired before the checkpoint.
  statistics.events = std::max<std::int64_t>(statistics.events, 0);
  statistics.stopped = has_stopped();
  return statistics;
}

std::pair<Checkpoint, LiveCheckpoint> LiveRun::Save() { return {leg_->stepper.Save(), more_}; }

}  // namespace malkus::solve
