#include "server/engine/solve/run/stepper.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "server/engine/solve/integrators/euler_step.h"
#include "server/engine/solve/run/diagnosis.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {
namespace {

// A guard whose first derivatives vanish needs a step off its border for each.
constexpr int kMostBorderSteps = 16;
// So many rounds of events in no time are the cause of whatever then stops the run.
constexpr int kRoundsOfPileUp = 8;
// A run that ends within this share of its span has taken only steps off a border.
constexpr double kLeastStart = 1e-7;
// If so many steps gain only this share of the time, the run may be swinging about a state of rest.
constexpr int kStepsBetweenLooks = 32;
constexpr double kSlowGain = 1e-2;
// Reading the clock costs as much as advancing this many numbers by a step, a few times over.
constexpr std::int64_t kWorkBetweenClockReadings = 4096;

}  // namespace

Stepper::Stepper(const Problem& problem, Solver solver, Start start, codegen::Cache& cache,
                 Share share)
    : problem_(problem),
      start_(std::move(start.checkpoint)),
      share_(share),
      methods_(problem, solver, cache),
      writer_(problem, start.first_row),
      has_begun_(start_.begun),
      continues_(start.continues) {}

Run::Progress Stepper::Advance(Rows& rows, Clock::time_point deadline) {
  const Run::Progress progress = TakeTurns(rows, deadline);
  return FlushRows(rows) ? progress : Run::Progress::kFailed;
}

// A row that has waited may be at fault, and then that came before any other failure.
bool Stepper::FlushRows(Rows& rows) {
  return workspace_ == nullptr || IsClear(writer_.Flush(*workspace_, rows));
}

Run::Progress Stepper::TakeTurns(Rows& rows, Clock::time_point deadline) {
  for (std::int64_t work = 0; !has_finished() && !has_failed();) {
    if (has_row()) {
      if (rows.full()) return Run::Progress::kPaused;
      WriteRows(rows, /*may_wait=*/true);
    } else if (work >= kWorkBetweenClockReadings) {
      if (Clock::now() >= deadline) return Run::Progress::kPaused;
      work = 0;
    } else {
      if (workspace_ != nullptr) work += workspace_->table().stride;
      if (!methods_.ready() && !FlushRows(rows)) break;
      if (!TakeTurn()) return Run::Progress::kNeedsCompilation;
    }
  }
  return has_finished() ? Run::Progress::kFinished : Run::Progress::kFailed;
}

bool Stepper::TakeTurn() {
  if (phase_ != Phase::kStep || methods_.ready()) {
    Round();
    return true;
  }
  if (!methods_.MakeReady()) return false;
  TakeOver();
  return true;
}

void Stepper::Compile() {
  if (const absl::Status status = methods_.Compile(); !status.ok()) {
    failure_ = {start_.t_start + elapsed(), "", std::string(status.message()),
                absl::IsInternal(status)};
    phase_ = Phase::kFailed;
  }
}

Statistics Stepper::statistics() const {
  return {.solver = methods_.names_used(),
          .steps = methods_.steps(),
          .switches = switch_count(),
          .events = events_ ? events_->count() : 0,
          .rows = writer_.written(),
          .stopped = events_ && events_->stopped() && now() < problem_.grid().span,
          .cache_hit = !methods_.compiled(),
          .controllers = predictors_.statistics()};
}

Checkpoint Stepper::Save() {
  Checkpoint checkpoint{
      .t_start = start_.t_start, .switches = switches_->Save(*workspace_), .begun = has_begun_};
  point_->Save(problem_.system().variables.size(), checkpoint);
  if (workspace_->has_guards()) integrator_->Restart();  // Sliding has ended.
  checkpoint.queue = events_->queue().Save();
  if (delays_) checkpoint.histories = delays_->Save();
  return checkpoint;
}

void Stepper::StopAt(double elapsed) {
  if (now() > elapsed + SameInstant(elapsed)) {
    workspace_->Advance(elapsed - (*workspace_)[codegen::Slot::kStepStart]);
    point_->elapsed() = elapsed;
  }
  is_cut_short_ = true;
  phase_ = Phase::kRowAtPoint;
}

double Stepper::next_stop() const {
  double stop = std::min({problem_.end().elapsed, halt_, events_->next()});
  if (clocks_) stop = std::min(stop, clocks_->next());
  return delays_ ? std::min(stop, delays_->stop()) : stop;
}

// Puts another integrator, or the first, to work.
void Stepper::TakeOver() {
  integrator_ = &methods_.integrator();
  workspace_ = &integrator_->workspace();
  if (!problem_.system().delays.empty()) {
    workspace_->look_back = [this](bool is_trial) { delays_->LookBack(*workspace_, is_trial); };
    workspace_->overlap = [this](double h) { return delays_->Overlap(*workspace_, h, h); };
    workspace_->foresee = [this] { delays_->Foresee(*workspace_); };
  }
  point_ == nullptr ? Begin() : PlaceAgain();
}

// Another program has brought the point here, and its guards round in another way.
void Stepper::PlaceAgain() {
  if (saltation_) saltation_->Before();
  switches_->BeforeJump(*workspace_, /*by_event=*/false);
  if (!IsClear(switches_->Place(*workspace_))) return;
  if (saltation_) saltation_->AfterCrossing(*workspace_);
  LookForEvents({});
}

void Stepper::Begin() {
  point_ = &methods_.point();
  point_->Restore(start_);
  switches_.emplace(methods_.system(), problem_, *point_);
  switches_->Restore(start_.switches);
  events_.emplace(methods_.system(), problem_, *point_, has_begun_, share_);
  events_->queue() = EventQueue::Load(start_.queue, problem_.system()).value();
  watchdog_.emplace(problem_, *point_);
  const std::optional<Fault> fault = PlaceStart();
  start_ = {.t_start = start_.t_start};
  const bool any_due = events_->Begin(/*starts=*/!continues_);
  barriers_.emplace(methods_.system(), switches_->guards(), *events_);
  if (problem_.system().tangents.count() > 0) {
    saltation_.emplace(*workspace_, switches_->guards(), *events_);
    if (!fault) saltation_->EndRest(*workspace_);
  }
  if (events_->conditions().is_undefined() && !fault) return Fail(Fault{});
  if (IsClear(fault)) any_due ? LookForEvents({}) : GoOn();
}

// What is undefined before the tick may well be defined after it, and the first guesses are meant
// for then.
std::optional<Fault> Stepper::TickAtStart() {
  Unknowns* const unknowns = workspace_->unknowns();
  const std::vector<double> guesses = unknowns ? unknowns->Values() : std::vector<double>();
  clocks_->Mark();
  const std::optional<Fault> before = switches_->Place(*workspace_);
  const bool was_unsolved = workspace_->is_unsolved();
  if (was_unsolved) unknowns->UndefineUnsolved();
  const std::optional<Fault> bad_sample = Sample();
  if (unknowns != nullptr) unknowns->Set(guesses);
  if (bad_sample) return was_unsolved ? before : bad_sample;
  return switches_->Place(*workspace_);
}

// The plans come first, and the unknowns that read them follow.
std::optional<Fault> Stepper::Sample() {
  for (std::size_t i = 0; i < problem_.system().predictors.size(); ++i) {
    if (!predictors_.IsDue(i, *point_)) continue;
    std::optional<Fault> fault = predictors_.Plan(i, *workspace_);
    if (!fault && workspace_->unknowns() != nullptr) fault = switches_->Place(*workspace_);
    if (fault) return fault;
  }
  return clocks_->Update(*workspace_);
}

std::optional<Fault> Stepper::PlaceStart() {
  if (!problem_.system().held.empty()) clocks_.emplace(problem_, *point_, continues_);
  if (!problem_.system().delays.empty()) delays_.emplace(*workspace_, problem_, start_.histories);
  const bool ticks = clocks_ && clocks_->IsDue();
  std::optional<Fault> fault;
  const auto settle = [&] {
    point_->RestoreHeldAndUnknowns(start_);
    fault = ticks ? TickAtStart() : switches_->Place(*workspace_);
  };
  if (!delays_) {
    settle();
  } else if (!continues_) {
    if (const std::optional<Fault> none = delays_->Begin(*workspace_, settle))
      return fault ? fault : none;
  } else {
    delays_->Resume(*workspace_, settle);
  }
  if (ticks) clocks_->Pass();
  return fault;
}

void Stepper::Round() {
  if (watchdog_->IsStuck(switches_->small_returns())) {
    const Fault fault = watchdog_->blames_chatter() ? switches_->BlameChatter() : last_change_;
    return ++times_stuck_ > kMostBorderSteps ? Fail(fault) : RecoverOrFail(fault);
  }
  switch (phase_) {
    case Phase::kStep:
      return Step();
    case Phase::kInstant:
      return Cross();
    default:
      return FireEvents();
  }
}

void Stepper::Step() {
  workspace_->is_taylor() ? Step(static_cast<TaylorIntegrator&>(*integrator_)) : Step(*integrator_);
}

// A step of a small model is so quick that virtual calls would show.
void Stepper::Step(auto& integrator) {
  constexpr bool kIsTaylor = std::is_same_v<decltype(integrator), TaylorIntegrator&>;
  has_begun_ = true;
  if (workspace_->unknowns() != nullptr && ComesToRest()) return;
  const double stop = next_stop();
  const double room = stop - now();
  // A block may be stopped anywhere in its step, and so always needs the polynomials.
  const double next_row = kIsTaylor || share_.is_block() ? 0 : writer_.next_elapsed() - now();
  if (delays_ && kIsTaylor && !delays_->Overlap(*workspace_, step_sizes().Expected(room), room)) {
    return Stall();
  }
  std::optional<double> proposed = integrator.Propose(room, next_row);
  if (!proposed) return Stall();
  if (delays_) proposed = delays_->Limit(*workspace_, *proposed);
  if (kIsTaylor) writer_.Foresee(now() + *proposed);
  const double h = switches_->FindCrossings(*workspace_, *proposed, *proposed == room);
  if (h == 0) return Cross();
  if (!MayStep(h)) return;
  const std::optional<double> taken = integrator.Advance(h);
  if (taken != h) switches_->ForgetCrossings();
  if (!taken) return Stall();
  border_steps_ = 0;
  if (now() >= stop - SameInstant(stop)) point_->elapsed() = stop;
  if (delays_ && !delays_->Record(*workspace_, *taken)) integrator_->Restart();
  methods_.AfterStep(*taken, switches_->has_crossings() || now() == stop);
  writer_.EndStep(now());
  if (writer_.has_rows_due()) {
    phase_ = Phase::kRows;
  } else {
    AfterRows();
  }
}

bool Stepper::ComesToRest() {
  if (workspace_->program().algebraic.is_linear || ++steps_since_look_ < kStepsBetweenLooks)
    return false;
  steps_since_look_ = 0;
  const double gain = now() - std::exchange(looked_at_, now());
  if (gain > kSlowGain * now() || !TryComingToRest(problem_, *workspace_)) return false;
  GoOnFromMove();
  return true;
}

// Events may fire as the state leaves the point: the opening ones, and barriers.
bool Stepper::MayStep(double h) {
  if (events_->time_events().has_opening_turns()) {
    switches_->ForgetCrossings();
    integrator_->Restart();
    LookForEvents({}, /*moves_on=*/true);
    return false;
  }
  const Barriers::Outcome outcome = barriers_->Check(*workspace_, h);
  if (!outcome.fires) return IsClear(outcome.fault);
  switches_->ForgetCrossings();
  phase_ = Phase::kEvents;
  return false;
}

void Stepper::Stall() {
  if (!methods_.GiveUp()) RecoverOrFail(Fault{});
}

void Stepper::WriteRows(Rows& rows, bool may_wait) {
  if (phase_ == Phase::kRowAtPoint) {
    if (!FlushRows(rows) || rows.full()) return;
    if (!IsClear(writer_.WriteAtPoint(*workspace_, rows))) return;
    if (saltation_) saltation_->MoveRow(*workspace_, rows);
    phase_ = done() ? Phase::kFinished : Phase::kStep;
  } else if (IsClear(writer_.Write(*workspace_, rows, may_wait)) && !writer_.has_rows_due()) {
    AfterRows();
  }
}

void Stepper::AfterRows() {
  if (switches_->has_crossings() || events_->IsDue(now())) {
    phase_ = Phase::kInstant;
    return;
  }
  last_change_ = {};
  GoOn();
}

void Stepper::Cross() {
  if (saltation_) saltation_->Before();
  const bool arrives = delays_ && delays_->has_arrival();
  const bool looks =
      events_->conditions().read_switches() || arrives || workspace_->unknowns() != nullptr;
  if (looks) switches_->BeforeJump(*workspace_, /*by_event=*/false);
  const bool crosses = switches_->has_crossings();
  const Switches::Outcome outcome = switches_->Cross(*workspace_);
  if (crosses && delays_) delays_->NoteInstant();
  if (arrives) {
    delays_->Arrive();
    events_->conditions().NoteJump();
  }
  if (!IsClear(outcome.fault)) return;
  std::optional<Fault> fault = looks ? switches_->Place(*workspace_) : std::nullopt;
  // A kink cannot take a solution away, so this is a singular point, which a stall may yet pass.
  if (fault && fault->kind == Fault::Kind::kNoSolution && crosses && !arrives &&
      methods_.system().switches[switches_->Blame().index].role == codegen::Switch::Role::kKink) {
    fault = Fault{};
  }
  if (!IsClear(fault)) return;
  if (saltation_) saltation_->AfterCrossing(*workspace_);
  if (crosses) last_change_ = switches_->Blame();
  integrator_->Restart();
  if (outcome.needs_sliding) methods_.AllowSliding();
  if (outcome.at_edge) methods_.LeaveTaylor();
  LookForEvents(switches_->passed_zero());
}

void Stepper::LookForEvents(std::span<const std::int64_t> passed_zero, bool moves_on) {
  if (problem_.system().events.empty()) return GoOn();
  if (notes_end_) NoteEnd(passed_zero);
  barriers_->NoteInstant();
  const bool any_due = events_->Detect(passed_zero, moves_on);
  if (saltation_) saltation_->AfterTriggers(*workspace_);
  if (events_->conditions().is_undefined()) {
    Fail(Fault{});
  } else if (any_due) {
    phase_ = Phase::kEvents;
  } else {
    GoOn();
  }
}

void Stepper::FireEvents() {
  switches_->BeforeJump(*workspace_, /*by_event=*/true);
  if (saltation_) saltation_->Before();
  if (!IsClear(events_->Fire()) || !IsClear(switches_->Place(*workspace_))) return;
  if (saltation_) saltation_->AfterEvents(*workspace_);
  last_change_ = events_->Blame();
  if (delays_) delays_->NoteInstant();
  integrator_->Restart();
  LookForEvents({});
}

void Stepper::Tick() {
  if (notes_end_) NoteEnd({});
  switches_->BeforeJump(*workspace_, /*by_event=*/false);
  clocks_->Mark();
  // The equations of a sampled component may read which clocks tick.
  if (workspace_->unknowns() != nullptr && !IsClear(switches_->Place(*workspace_))) return;
  if (saltation_) saltation_->Before();
  if (!IsClear(Sample()) || !IsClear(switches_->Place(*workspace_))) return;
  if (saltation_) saltation_->AfterTick(*workspace_);
  clocks_->Pass();
  if (delays_) delays_->NoteInstant();
  events_->conditions().NoteJump();
  integrator_->Restart();
  LookForEvents({});
}

void Stepper::GoOn() {
  if (delays_ && !IsClear(delays_->Follow(*workspace_))) return;
  if (delays_ && delays_->has_arrival()) {
    phase_ = Phase::kInstant;
    return;
  }
  if (!jumps_.empty()) return JumpAfterEvents();
  if (clocks_ && clocks_->IsDue()) return Tick();
  const bool has_row = has_grid_ ? done() : events_->TakeRecord();
  phase_ = has_row ? Phase::kRowAtPoint : done() ? Phase::kFinished : Phase::kStep;
}

bool Stepper::IsClear(const std::optional<Fault>& fault) {
  if (fault) RecoverOrFail(*fault);
  return !fault;
}

// Sets the phase. CVODE counts time from its last start, so it follows bounces until they
// underflow.
void Stepper::RecoverOrFail(const Fault& fault) {
  if (fault.kind != Fault::Kind::kStall) return Fail(fault);
  const Events::Arrival& arrival = events_->arrival();
  if (now() - arrival.elapsed <= SameInstant(now()) && switches_->small_returns() > 0 &&
      events_->rounds() - arrival.first_round >= kRoundsOfPileUp) {
    return Fail(switches_->BlameChatter());
  }
  if (!LeavesBorder()) Fail(fault);
}

void Stepper::Fail(const Fault& fault) {
  Fault cause = fault;
  if (fault.kind == Fault::Kind::kStall && IsAtSingularPoint(problem_, *workspace_)) {
    const bool is_singular =
        !workspace_->is_unsolved() && now() < kLeastStart * problem_.grid().span;
    cause =
        BlameUnknown(*workspace_, is_singular ? Fault::Kind::kSingular : Fault::Kind::kNoSolution);
  }
  failure_ = Explain(cause, problem_, methods_.system(), *point_, share_);
  phase_ = Phase::kFailed;
}

// A row that is due here is written first, and the run then stalls again.
bool Stepper::LeavesBorder() {
  if (done() || ++border_steps_ > kMostBorderSteps) return false;
  if (workspace_->unknowns() != nullptr) workspace_->Probe();
  if (writer_.next_elapsed() <= now() + SameInstant(now()) && !workspace_->is_unsolved()) {
    phase_ = Phase::kRowAtPoint;
    return true;
  }
  // Next to its singular point an unknown is all noise, for a time that only trying can tell.
  const double stride = workspace_->unknowns() != nullptr ? std::ldexp(1, border_steps_ - 1) : 1;
  const bool rests = workspace_->unknowns() != nullptr && TryComingToRest(problem_, *workspace_);
  if (!rests && !TryEulerStep(problem_, *workspace_, next_stop() - now(), stride)) return false;
  GoOnFromMove();
  return true;
}

// The point has been moved a little, by no integrator.
void Stepper::GoOnFromMove() {
  if (delays_) delays_->NoteInstant();
  switches_->ForgetCrossings();
  if (saltation_) saltation_->Before();
  switches_->BeforeJump(*workspace_, /*by_event=*/false);
  // What is still undefined stalls the next step.
  if (!switches_->Place(*workspace_) && saltation_) saltation_->AfterCrossing(*workspace_);
  integrator_->Restart();
  LookForEvents({});
}

}  // namespace malkus::solve
