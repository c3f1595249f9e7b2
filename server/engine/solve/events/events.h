#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "server/engine/solve/events/conditions.h"
#include "server/engine/solve/state/fault.h"
#include "server/engine/solve/state/share.h"

namespace malkus::solve {

// Decides which events fire at an instant, and applies them. Those that fire together are a
// *round*, and a round may set off another at the same instant.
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
    int assignment;  // Within the event,
    int element;     // and within its value.
  };

  // The system must outlive this. For `begun`, see TimeEvents.
  Events(const codegen::SmoothSystem& system, const Problem& problem, Point& point, bool begun,
         Share share);
  Events(const Events&) = delete;

  const TimeEvents& time_events() const { return time_events_; }
  Conditions& conditions() { return conditions_; }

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
  // Applies all that are due, with values from the state before any.
  std::optional<Fault> Fire();
  // Changes the point's state as these would, and notes nothing.
  void Rehearse(std::vector<Instance> instances);

  // Of the round just fired.
  std::span<const Instance> fired() const { return fired_; }
  std::span<const Write> writes() const { return writes_; }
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
    std::vector<std::int64_t> last_rounds;
  };

  // Sorts the instances, and drops repeated ones.
  void CollectWrites(std::vector<Instance>& instances);
  void CollectWrites(Instance instance);
  std::optional<Fault> CheckWrites();

  const codegen::SmoothSystem& system_;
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
  Arrival arrival_;
  Instance last_;
  bool stopped_ = false;
  bool has_record_ = false;
  std::int64_t rounds_ = 0;
  std::int64_t count_ = 0;
};

}  // namespace malkus::solve
