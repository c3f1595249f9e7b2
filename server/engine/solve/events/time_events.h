#pragma once

#include <compare>
#include <queue>
#include <span>
#include <vector>

#include "server/engine/codegen/rewrite/smooth_system.h"
#include "server/engine/solve/events/formula.h"
#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {

// One element of an event, such as one copy's.
struct Instance {
  int event = 0;
  int element = 0;

  auto operator<=>(const Instance&) const = default;
};

// The instants that are known beforehand: the beats of periodic events, and those at which timed
// comparisons change (see timed_conditions.h). All times are counted from the start.
class TimeEvents {
 public:
  // An element of a comparison changes.
  struct Turn {
    int comparison = 0;
    int element = 0;
    double at = 0;  // Its truth at the instant itself,
    double after = 0;
  };

  // What lies up to the point's time counts as done. The turns at that very time are still to come
  // unless the run has `begun`: `t > 0` is false at the start, and turns true as time moves on.
  TimeEvents(const codegen::SmoothSystem& system, const Problem& problem, const Point& point,
             const FormulaInputs& inputs, bool begun);

  // Finds them again, from new constants. If the instant `repeats`, those at it are to come.
  void Retune(const codegen::SmoothSystem& system, const Problem& problem, const Point& point,
              const FormulaInputs& inputs, bool repeats);

  std::span<const expr::NodeId> comparisons() const { return comparisons_; }
  // The caller keeps this up to date from the turns.
  std::span<double> truth(int comparison) { return truths_[comparison]; }

  // Infinity if nothing is left. The opening turns do not count.
  double next() const { return entries_.empty() ? kInfinity : entries_.top().time; }
  // The same, less its rounding error.
  double earliest() const { return entries_.empty() ? kInfinity : entries_.top().earliest; }
  bool IsDue(double now) const { return earliest() <= now + SameInstant(now); }
  void TakeDue(double now, std::vector<Instance>& beats, std::vector<Turn>& turns);

  bool has_opening_turns() const { return !opening_.empty(); }
  void TakeOpeningTurns(std::vector<Turn>& turns);

 private:
  struct Entry {
    double earliest = 0;  // From here on it is due: the time, less its rounding error.
    double time = 0;
    double period = 0;  // 0 for a turn.
    double beat = 0;    // The number of this one.
    Instance instance;
    Turn turn;

    bool operator<(const Entry& other) const { return earliest > other.earliest; }
  };

  void AddBeats(const codegen::SmoothSystem& system, const FormulaInputs& inputs, double now);
  void AddTurns(const FormulaInputs& inputs, const Problem& problem, double now, bool begun,
                bool repeats);
  void AddBeatAfter(double now, Entry entry);

  std::vector<expr::NodeId> comparisons_;
  std::vector<std::vector<double>> truths_;
  std::priority_queue<Entry> entries_;
  std::vector<Turn> opening_;
};

}  // namespace malkus::solve
