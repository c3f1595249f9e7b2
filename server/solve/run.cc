#include "server/solve/run.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "server/solve/barriers.h"
#include "server/solve/border_step.h"
#include "server/solve/diagnosis.h"
#include "server/solve/events.h"
#include "server/solve/methods.h"
#include "server/solve/rounding.h"
#include "server/solve/row_writer.h"
#include "server/solve/start.h"
#include "server/solve/stopwatch.h"
#include "server/solve/switches.h"
#include "server/solve/watchdog.h"

namespace malkus::solve {
namespace {

// A guard whose first derivatives vanish needs a step off its border for each.
constexpr int kMostBorderSteps = 16;
// Reading the clock costs as much as advancing this many numbers by a step, a few times over.
constexpr std::int64_t kWorkBetweenClockReadings = 4096;

}  // namespace

// A step goes through the phases kStep, kRows and kInstant, and then through kEvents as long as
// events fire. A step of length zero, which settles guards on their borders, skips kRows.
class Run::Impl {
 public:
  Impl(std::shared_ptr<const model::System> system, const RunOptions& options, Start start,
       codegen::Cache& cache, std::shared_ptr<const codegen::Structure> structure)
      : problem_(std::move(system), start.grid, options.rtol, options.atol, std::move(structure)),
        start_(std::move(start.checkpoint)),
        has_begun_(start_.begun),
        row_count_(start.grid.last_row + 1 - start.first_row),
        methods_(problem_, options.solver, cache),
        writer_(problem_, start.first_row) {}

  Progress Advance(Rows& rows, Clock::time_point deadline) {
    const Stopwatch stopwatch(solve_seconds_);
    for (std::int64_t work = 0; phase_ != Phase::kFinished && phase_ != Phase::kFailed;) {
      if (phase_ == Phase::kRows || phase_ == Phase::kRowAtPoint) {
        if (rows.full()) return Progress::kPaused;
        WriteRows(rows);
      } else if (phase_ == Phase::kStep && !methods_.ready()) {
        if (!methods_.MakeReady()) return Progress::kNeedsCompilation;
        TakeOver();
      } else if (work >= kWorkBetweenClockReadings) {
        if (Clock::now() >= deadline) return Progress::kPaused;
        work = 0;
      } else {
        work += workspace_->table().stride;
        Round();
      }
    }
    return phase_ == Phase::kFinished ? Progress::kFinished : Progress::kFailed;
  }

  void Compile() {
    const Stopwatch stopwatch(compile_seconds_);
    if (const absl::Status status = methods_.Compile(); !status.ok()) {
      failure_ = {t(), "", std::string(status.message()), absl::IsInternal(status)};
      phase_ = Phase::kFailed;
    }
  }

  std::size_t column_count() const { return ColumnCount(problem_.system()); }
  std::int64_t row_count() const { return row_count_; }
  double t() const { return start_.t_start + (point_ != nullptr ? now() : start_.elapsed); }
  const Failure& failure() const { return failure_; }
  double& compile_seconds() { return compile_seconds_; }

  Statistics statistics() const {
    return {.solver = methods_.names_used(),
            .steps = methods_.steps(),
            .switches = switches_ ? switches_->count() : 0,
            .events = events_ ? events_->count() : 0,
            .rows = writer_.written(),
            .stopped = events_ && events_->stopped() && now() < problem_.grid().span,
            .cache_hit = !methods_.compiled(),
            .compile_seconds = compile_seconds_,
            .solve_seconds = solve_seconds_};
  }

  std::string SaveCheckpoint() {
    solve::Checkpoint checkpoint{.t_start = start_.t_start,
                                 .elapsed = now(),
                                 .equations = FingerprintOfEquations(problem_.structure()),
                                 .switches = switches_->Save(*workspace_),
                                 .begun = has_begun_};
    for (std::size_t i = 0; i < problem_.system().variables.size(); ++i) {
      const std::span<const double> values = point_->variable(i);
      checkpoint.state.insert(checkpoint.state.end(), values.begin(), values.end());
    }
    return Encode(checkpoint, problem_.system());
  }

 private:
  enum class Phase : std::uint8_t {
    kStep,
    kRows,
    kInstant,
    kEvents,
    kRowAtPoint,
    kFinished,
    kFailed
  };

  double now() const { return point_->elapsed(); }

  bool done() const { return events_->stopped() || now() >= problem_.grid().span; }
  double next_stop() const { return std::min(problem_.grid().span, events_->timetable().next()); }

  // Puts another integrator, or the first, to work.
  void TakeOver() {
    integrator_ = &methods_.integrator();
    workspace_ = &integrator_->workspace();
    if (point_ == nullptr) return Begin();
    switches_->BeforeJump(*workspace_, /*by_event=*/false);
    if (IsClear(switches_->Place(*workspace_))) LookForEvents({});
  }

  void Begin() {
    point_ = &methods_.point();
    point_->elapsed() = start_.elapsed;
    auto value = start_.state.begin();
    for (std::size_t i = 0; i < problem_.system().variables.size(); ++i) {
      for (double& element : point_->variable(i)) element = *value++;
    }
    switches_.emplace(methods_.system(), problem_, *point_);
    if (!start_.switches.empty() &&
        start_.equations == FingerprintOfEquations(problem_.structure()) &&
        !switches_->Restore(start_.switches)) {
      switches_.emplace(methods_.system(), problem_, *point_);
    }
    start_.state = start_.switches = {};
    events_.emplace(methods_.system(), problem_, *point_, has_begun_, share_);
    watchdog_.emplace(problem_, *point_);
    const std::optional<Fault> fault = switches_->Place(*workspace_);
    events_->conditions().Begin();
    barriers_.emplace(methods_.system(), switches_->guards(), *events_);
    if (events_->conditions().is_undefined() && !fault) return Fail(Fault{});
    if (IsClear(fault)) GoOn();
  }

  void Round() {
    if (watchdog_->IsStuck()) return RecoverOrFail(last_change_);
    switch (phase_) {
      case Phase::kStep:
        return Step();
      case Phase::kInstant:
        return Cross();
      default:
        return FireEvents();
    }
  }

  void Step() {
    has_begun_ = true;
    const double stop = next_stop();
    const double room = stop - now();
    const std::optional<double> proposed =
        integrator_->Propose(room, writer_.next_elapsed() - now());
    if (!proposed) return Stall();
    const double h = switches_->FindCrossings(*workspace_, *proposed, *proposed == room);
    if (h == 0) return Cross();
    if (!MayStep(h)) return;
    const std::optional<double> taken = integrator_->Advance(h);
    if (taken != h) switches_->ForgetCrossings();
    if (!taken) return Stall();
    border_steps_ = 0;
    if (now() >= stop - SameInstant(stop)) point_->elapsed() = stop;
    methods_.AfterStep(*taken, switches_->has_crossings() || now() == stop);
    writer_.EndStep(now());
    if (writer_.has_rows_due()) {
      phase_ = Phase::kRows;
    } else {
      AfterRows();
    }
  }

  // Events may fire as the state leaves the point: the opening ones, and barriers.
  bool MayStep(double h) {
    if (events_->timetable().has_opening_turns()) {
      switches_->ForgetCrossings();
      integrator_->Resume();
      LookForEvents({}, /*moves_on=*/true);
      return false;
    }
    const Barriers::Outcome outcome = barriers_->Check(*workspace_, h);
    if (!outcome.fires) return IsClear(outcome.fault);
    switches_->ForgetCrossings();
    phase_ = Phase::kEvents;
    return false;
  }

  void Stall() {
    if (!methods_.GiveUp()) RecoverOrFail(Fault{});
  }

  void WriteRows(Rows& rows) {
    if (phase_ == Phase::kRowAtPoint) {
      if (!IsClear(writer_.WriteAtPoint(*workspace_, rows))) return;
      phase_ = done() ? Phase::kFinished : Phase::kStep;
    } else if (IsClear(writer_.Write(*workspace_, rows)) && !writer_.has_rows_due()) {
      AfterRows();
    }
  }

  void AfterRows() {
    if (switches_->has_crossings() || events_->timetable().IsDue(now())) {
      phase_ = Phase::kInstant;
      return;
    }
    last_change_ = {};
    GoOn();
  }

  void Cross() {
    const bool looks = events_->conditions().read_switches();
    if (looks) switches_->BeforeJump(*workspace_, /*by_event=*/false);
    const bool crosses = switches_->has_crossings();
    const Switches::Outcome outcome = switches_->Cross(*workspace_);
    if (!IsClear(outcome.fault) || (looks && !IsClear(switches_->Place(*workspace_)))) return;
    if (crosses) last_change_ = switches_->Blame();
    if (outcome.is_clean) {
      integrator_->Resume();
    } else {
      integrator_->Restart(outcome.longest_step);
    }
    if (outcome.needs_sliding) methods_.AllowSliding();
    if (outcome.at_edge) methods_.LeaveTaylor();
    LookForEvents(switches_->passed_zero());
  }

  void LookForEvents(std::span<const std::int64_t> passed_zero, bool moves_on = false) {
    barriers_->NoteInstant();
    const bool any_due = events_->Detect(passed_zero, moves_on);
    if (events_->conditions().is_undefined()) {
      Fail(Fault{});
    } else if (any_due) {
      phase_ = Phase::kEvents;
    } else {
      GoOn();
    }
  }

  void FireEvents() {
    switches_->BeforeJump(*workspace_, /*by_event=*/true);
    if (!IsClear(events_->Fire()) || !IsClear(switches_->Place(*workspace_))) return;
    last_change_ = events_->Blame();
    integrator_->Resume();
    LookForEvents({});
  }

  void GoOn() { phase_ = done() ? Phase::kRowAtPoint : Phase::kStep; }

  bool IsClear(const std::optional<Fault>& fault) {
    if (fault) RecoverOrFail(*fault);
    return !fault;
  }

  // Sets the phase.
  void RecoverOrFail(const Fault& fault) {
    if (fault.kind != Fault::Kind::kStall || !LeavesBorder()) Fail(fault);
  }

  void Fail(const Fault& fault) {
    failure_ = Explain(fault, problem_, methods_.system(), *point_, share_);
    phase_ = Phase::kFailed;
  }

  // A row that is due here is written first, and the run then stalls again.
  bool LeavesBorder() {
    if (done() || ++border_steps_ > kMostBorderSteps) return false;
    if (writer_.next_elapsed() <= now() + SameInstant(now())) {
      phase_ = Phase::kRowAtPoint;
      return true;
    }
    if (!StepOverBorder(problem_, *workspace_, next_stop() - now())) return false;
    switches_->ForgetCrossings();
    switches_->BeforeJump(*workspace_, /*by_event=*/false);
    switches_->Place(*workspace_);  // What is still undefined stalls the next step.
    integrator_->Restart(kInfinity);
    LookForEvents({});
    return true;
  }

  Problem problem_;
  solve::Checkpoint start_;
  bool has_begun_;
  Share share_;
  std::int64_t row_count_;
  Methods methods_;
  RowWriter writer_;
  // These exist once there is code. The first two stay valid until the methods are next made ready.
  Integrator* integrator_ = nullptr;
  Workspace* workspace_ = nullptr;
  Point* point_ = nullptr;
  std::optional<Switches> switches_;
  std::optional<Events> events_;
  std::optional<Barriers> barriers_;
  std::optional<Watchdog> watchdog_;

  Phase phase_ = Phase::kStep;
  int border_steps_ = 0;  // Since the last proper step.
  Fault last_change_;     // What to blame if the run makes no progress.
  Failure failure_;
  double compile_seconds_ = 0;
  double solve_seconds_ = 0;
};

absl::StatusOr<std::unique_ptr<Run>> Run::Create(
    std::shared_ptr<const model::System> system, const RunOptions& options, codegen::Cache& cache,
    std::shared_ptr<const codegen::Structure> structure) {
  const Clock::time_point begun = Clock::now();
  absl::StatusOr<Start> start = StartOf(*system, options);
  if (!start.ok()) return start.status();
  auto impl = std::make_unique<Impl>(std::move(system), options, *std::move(start), cache,
                                     std::move(structure));
  impl->compile_seconds() = std::chrono::duration<double>(Clock::now() - begun).count();
  return std::unique_ptr<Run>(new Run(std::move(impl)));
}

Run::Run(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Run::~Run() = default;

Run::Progress Run::Advance(Rows& rows, Clock::time_point deadline) {
  return impl_->Advance(rows, deadline);
}
void Run::Compile() { impl_->Compile(); }
std::size_t Run::column_count() const { return impl_->column_count(); }
std::int64_t Run::row_count() const { return impl_->row_count(); }
double Run::t() const { return impl_->t(); }
const Failure& Run::failure() const { return impl_->failure(); }
Statistics Run::statistics() const { return impl_->statistics(); }
std::string Run::Checkpoint() const { return impl_->SaveCheckpoint(); }

}  // namespace malkus::solve
