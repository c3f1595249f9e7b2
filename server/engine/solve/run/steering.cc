// The part of Stepper that lets a live run move its end, and change its values between steps.

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/engine/solve/run/stepper.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {

void Stepper::MoveEnd() {
  const double reached = elapsed();
  notes_end_ = problem_.end().elapsed > reached;
  if (point_ == nullptr || has_finished()) {
    writer_.SkipTo(
        problem_.grid().RowsBefore(std::nextafter(reached + SameInstant(reached), kInfinity)));
  }
  if (point_ == nullptr) return;
  watchdog_->Forgive();
  times_stuck_ = 0;
  if (has_finished() || phase_ == Phase::kStep) phase_ = done() ? Phase::kRowAtPoint : Phase::kStep;
}

void Stepper::Retune(bool repeats) {
  methods_.Retune();
  events_->Retune(problem_, repeats);
  if (clocks_) clocks_.emplace(problem_, *point_, /*continues=*/!repeats);
}

void Stepper::Steer(const Instant* back_to, bool repeats, std::vector<engine::Jump> jumps) {
  const bool undoes_events = back_to != nullptr && back_to->fired > 0;
  jumps_ = std::move(jumps);
  switches_->BeforeJump(*workspace_, /*by_event=*/undoes_events || !jumps_.empty());
  std::vector<std::int64_t> passed_zero;
  if (back_to != nullptr) {
    const double time = now();
    point_->Restore(back_to->point);
    point_->elapsed() = time;
    events_->conditions().Recall(back_to->conditions);
    events_->queue() = EventQueue::Load(back_to->point.queue, problem_.system()).value();
    // A checkpoint may be of other code, which has other guards.
    passed_zero = back_to->passed_zero;
    std::erase_if(passed_zero, [&](auto place) { return place >= point_->layout().guards.size(); });
  }
  Retune(repeats);
  // The caller has seen what the events did, and so sets its variables after them.
  if (!undoes_events) WriteJumps();
  GoOnFromJump(passed_zero);
}

void Stepper::Jump(std::vector<engine::Jump> jumps) {
  jumps_ = std::move(jumps);
  watchdog_->Forgive();
  JumpAfterEvents();
}

Instant Stepper::Present() {
  Instant instant{.conditions = events_->conditions().Held()};
  point_->Save(problem_.system().variables.size(), instant.point);
  instant.point.queue = events_->queue().Save();
  return instant;
}

void Stepper::NoteEnd(std::span<const std::int64_t> passed_zero) {
  const double end = problem_.end().elapsed;
  if (now() < end - SameInstant(end)) return;
  notes_end_ = false;
  end_instant_ = Present();
  end_instant_->passed_zero.assign(passed_zero.begin(), passed_zero.end());
  events_before_end_ = event_count();
}

std::optional<Instant> Stepper::TakeEndInstant() {
  if (end_instant_) end_instant_->fired = event_count() - events_before_end_;
  return std::exchange(end_instant_, std::nullopt);
}

void Stepper::WriteJumps() {
  for (const auto& [is_held, number, first, values] : std::exchange(jumps_, {})) {
    const std::span<double> to =
        is_held ? point_->At(point_->layout().held[number]) : point_->variable(number);
    std::ranges::copy(values, to.begin() + first);
  }
}

void Stepper::JumpAfterEvents() {
  switches_->BeforeJump(*workspace_, /*by_event=*/true);
  WriteJumps();
  GoOnFromJump({});
}

void Stepper::GoOnFromJump(std::span<const std::int64_t> passed_zero) {
  std::optional<Fault> fault;
  const auto settle = [&] { fault = switches_->Place(*workspace_); };
  settle();
  if (delays_ && !fault) delays_->Resume(*workspace_, settle);  // A lag may be new.
  if (delays_) delays_->NoteInstant();
  events_->conditions().MarkAll();
  integrator_->Restart();
  if (IsClear(fault)) LookForEvents(passed_zero);
}

}  // namespace malkus::solve
