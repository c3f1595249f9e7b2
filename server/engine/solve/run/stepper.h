#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "server/engine/solve/delays/delays.h"
#include "server/engine/solve/events/barriers.h"
#include "server/engine/solve/events/clocks.h"
#include "server/engine/solve/events/events.h"
#include "server/engine/solve/events/predictors.h"
#include "server/engine/solve/integrators/methods.h"
#include "server/engine/solve/run/progress.h"
#include "server/engine/solve/run/row_writer.h"
#include "server/engine/solve/run/run_impl.h"
#include "server/engine/solve/run/start.h"
#include "server/engine/solve/sensitivity/saltation.h"
#include "server/engine/solve/state/instant.h"
#include "server/engine/solve/switches/switches.h"
#include "server/engine/system/jump.h"

namespace malkus::solve {

// Takes one system from step to step: a whole run's, or a block of its copies.
//
// A step goes through the phases kStep, kRows and kInstant, and then through kEvents as long as
// events fire. A step of length zero, which settles guards on their borders, skips kRows. Within
// an instant, delayed values arrive first, then events fire, and then clocks tick.
class Stepper final : public RunImpl {
 public:
  // The problem and the cache must outlive this.
  Stepper(const Problem& problem, Solver solver, Start start, codegen::Cache& cache,
          Share share = {});
  Stepper(const Stepper&) = delete;

  Run::Progress Advance(Rows& rows, Clock::time_point deadline) override;
  void Compile() override;
  double elapsed() const override { return point_ != nullptr ? now() : start_.elapsed; }
  const Failure& failure() const override { return failure_; }
  Statistics statistics() const override;
  Checkpoint Save() override;

  // Advance() in its parts. Until it has failed or finished, it wants WriteRows() while it has a
  // row, and else TakeTurn(). That does one phase, or returns false to ask for Compile().
  bool has_failed() const { return phase_ == Phase::kFailed; }
  bool has_finished() const { return phase_ == Phase::kFinished; }
  bool has_row() const { return phase_ == Phase::kRows || phase_ == Phase::kRowAtPoint; }
  void WriteRows(Rows& rows, bool may_wait = false);
  bool TakeTurn();

  bool has_stopped() const { return is_cut_short_ || events_->stopped(); }
  // Ends the run with a row at a time within the last step, as an event with `stop` would.
  void StopAt(double elapsed);
  double last_row_elapsed() const { return writer_.last_elapsed(); }
  std::int64_t switch_count() const { return switches_ ? switches_->count() : 0; }

  // Whether it has had code, and so has begun.
  bool has_point() const { return point_ != nullptr; }

  // For a run that follows another: see followed_run.h. It takes no step past that time.
  void HaltAt(double elapsed) { halt_ = elapsed; }
  bool has_halted() const { return has_point() && phase_ == Phase::kStep && now() >= halt_; }
  const Point& point() const { return *point_; }
  void Jump(std::vector<engine::Jump> jumps);

  // For a live run: see live/live_run.h. The first says that the problem has another end. That may
  // be later if the run has finished, and else it is the time reached.
  void MoveEnd();
  // After MoveEnd(): the problem has a new grid. If the instant `repeats`, its ticks and time
  // events are to come again.
  void Retune(bool repeats);
  // In its place: the problem also has new values, and variables may jump.
  void Steer(const Instant* back_to, bool repeats, std::vector<engine::Jump> jumps);
  Instant Present();
  // How the run arrived at its end, if events or ticks were looked for there.
  std::optional<Instant> TakeEndInstant();
  std::int64_t event_count() const { return events_->count(); }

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
  bool done() const { return has_stopped() || now() >= problem_.end().elapsed; }
  double next_stop() const;

  StepSizes& step_sizes() { return static_cast<TaylorIntegrator*>(integrator_)->sizes(); }

  Run::Progress TakeTurns(Rows& rows, Clock::time_point deadline);
  bool FlushRows(Rows& rows);
  void TakeOver();
  void PlaceAgain();
  void Begin();
  std::optional<Fault> PlaceStart();
  void Round();
  void Step();
  void Step(auto& integrator);
  bool MayStep(double h);
  void Stall();
  void AfterRows();
  void Cross();
  void LookForEvents(std::span<const std::int64_t> passed_zero, bool moves_on = false);
  void FireEvents();
  std::optional<Fault> TickAtStart();
  std::optional<Fault> Sample();
  void Tick();
  void GoOn();
  bool IsClear(const std::optional<Fault>& fault);
  void RecoverOrFail(const Fault& fault);
  void Fail(const Fault& fault);
  bool LeavesBorder();
  bool ComesToRest();
  void GoOnFromMove();
  void NoteEnd(std::span<const std::int64_t> passed_zero);
  void WriteJumps();
  void JumpAfterEvents();
  void GoOnFromJump(std::span<const std::int64_t> passed_zero);

  const Problem& problem_;
  Checkpoint start_;
  Share share_;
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
  std::optional<Clocks> clocks_;  // These two only if the system has any,
  std::optional<Delays> delays_;
  std::optional<Saltation> saltation_;  // and this if it has tangents.
  Predictors predictors_{problem_.system()};

  Phase phase_ = Phase::kStep;
  double halt_ = kInfinity;
  bool has_begun_;  // See Checkpoint::begun.
  bool continues_;  // From a checkpoint.
  bool is_cut_short_ = false;
  const bool has_grid_ = !HasRecordingEvents(problem_.system());
  int border_steps_ = 0;  // Since the last proper step.
  int times_stuck_ = 0;
  int steps_since_look_ = 0;  // For a state of rest,
  double looked_at_ = 0;      // and the time of that look.
  Fault last_change_;         // What to blame if the run makes no progress.
  Failure failure_;

  // Of a live run.
  bool notes_end_ = false;
  std::optional<Instant> end_instant_;
  std::int64_t events_before_end_ = 0;
  std::vector<engine::Jump> jumps_;  // That wait for the events of the instant.
};

}  // namespace malkus::solve
