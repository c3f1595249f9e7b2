#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "server/engine/solve/events/conditions.h"
#include "server/engine/solve/events/queue.h"
#include "server/engine/solve/state/fault.h"
#include "server/engine/solve/state/share.h"

namespace malkus::solve {

// Decides which events fire at an instant, and applies them. Those that fire together are a
// *round*, and a round may set off another at the same instant. A queued event is a round of its
// own.
class Events {
 public:
  // The point as it was before the first round of the latest instant that had any.
  struct Arrival {
    double elapsed = -1;
    std::vector<double> state;
    std::int64_t first_round = 1;  // Before any round, the one to come.
  };

  struct Write {
    std::int64_t offset;  // In the state.
    double value;
    Fault blame;
    Instance by;
    int assignment;       // Within the event,
    int element;          // and within its value.
    int number;           // Among the instance's writes.
    int scale = -1;       // If a factor is in the value: its number within the event,
    double unscaled = 0;  // and the value without it.
  };

  // The system must outlive this. For `begun`, see TimeEvents.
  Events(const codegen::SmoothSystem& system, const Problem& problem, Point& point, bool begun,
         Share share);
  Events(const Events&) = delete;

  const TimeEvents& time_events() const { return time_events_; }
  Conditions& conditions() { return conditions_; }
  EventQueue& queue() { return queue_; }
  // The next time at which one is known to be due, or infinity. The second is less its rounding.
  double next() const { return std::min(time_events_.next(), queue_.next()); }
  bool IsDue(double now) const { return time_events_.IsDue(now) || queue_.IsDue(now); }

  // Takes the conditions as they stand. True if that makes events due, in a run that `starts`.
  bool Begin(bool starts);

  // The problem has new values. See TimeEvents::Retune().
  void Retune(const Problem& problem, bool repeats) {
    inputs_.constants.Evaluate(inputs_.leaves);
    time_events_.Retune(system_, problem, point_, inputs_, repeats);
  }

  // Notes the events that are due: those whose beat is now, and those whose conditions have turned
  // true (see Conditions::Look). True if there are any. The opening turns come with the first
  // conditions that leave their borders, or else when time `moves_on`.
  bool Detect(std::span<const std::int64_t> passed_zero, bool moves_on);
  void MakeDue(Instance instance) { due_.push_back(instance); }
  // What Detect() has put into the queue. The span lasts until the next Fire().
  std::span<EventQueue::Entry* const> triggered() const { return triggered_; }
  // Applies all that are due, with values from the state before any. If all wait in the queue, it
  // applies the first.
  std::optional<Fault> Fire();
  // Changes the point's state as these would, and notes nothing.
  void Rehearse(std::vector<Instance> instances);

  // Of the round just fired.
  std::span<const Instance> fired() const { return fired_; }
  std::span<const Write> writes() const { return writes_; }
  const std::optional<EventQueue::Entry>& taken() const { return taken_; }  // From the queue.
  std::int64_t rounds() const { return rounds_; }
  // Counted from 1, and 0 if it has never fired.
  std::int64_t last_round(Instance instance) const {
    return statuses_[instance.event].last_rounds[instance.element];
  }
  const Arrival& arrival() const { return arrival_; }
  // Whether an event that records has fired since the last call.
  bool TakeRecord() { return std::exchange(has_record_, false); }
  bool stopped() const { return stopped_; }
  std::int64_t count() const { return count_; }
  Fault Blame() const { return {Fault::Kind::kCascade, last_.event, last_.element}; }

 private:
  struct Status {
    int size = expr::kScalar;  // Of the trigger.
    bool records = false;
    std::vector<Formula> values;
    std::vector<Formula> scales;
    std::optional<Formula> delay;
    std::optional<Formula> priority;
    std::optional<Formula> lot;
    std::vector<std::int64_t> last_rounds;
  };

  // Sorts the instances, and drops repeated ones.
  void CollectWrites(std::vector<Instance>& instances);
  void CollectWrites(Instance instance);
  std::optional<Fault> CheckWrites();
  // The first `prompt` of those that are due hold at the instant itself.
  void Enqueue(std::size_t prompt);
  void LetRowPass();
  void TakeFromQueue();
  void FinishQueuedWrites();

  const codegen::SmoothSystem& system_;
  const std::vector<engine::Event>& written_;  // They have the flags, which no code depends on.
  const Grid& grid_;
  Point& point_;
  Share share_;
  FormulaInputs inputs_;
  TimeEvents time_events_;
  Conditions conditions_;
  std::vector<Status> statuses_;
  std::vector<TimeEvents::Turn> turns_;
  std::vector<Instance> due_;
  std::vector<Instance> fired_;
  std::vector<Write> writes_;
  EventQueue queue_;
  std::vector<EventQueue::Entry*> triggered_;
  std::optional<EventQueue::Entry> taken_;
  std::optional<Fault> fault_;  // For Fire() to report.
  Arrival arrival_;
  Instance last_;
  bool has_just_fired_ = false;
  bool stopped_ = false;
  bool has_record_ = false;
  std::int64_t rounds_ = 0;
  std::int64_t count_ = 0;
};

}  // namespace malkus::solve
