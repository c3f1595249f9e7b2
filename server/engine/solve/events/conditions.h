#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "server/engine/solve/events/formula.h"
#include "server/engine/solve/events/time_events.h"

namespace malkus::solve {

// Knows which events' conditions hold. They are functions of the switches' modes and of the timed
// comparisons, so they change only where the solver has stopped. Only those that read something
// which has changed are looked at again.
class Conditions {
 public:
  // All must outlive this. The comparisons become given inputs.
  Conditions(const codegen::SmoothSystem& system, const Point& point, FormulaInputs& inputs,
             TimeEvents& time_events);

  // Whether any of them reads a switch.
  bool read_switches() const { return !read_switches_.empty(); }
  // The events whose conditions read that switch.
  std::span<const int> readers(int switch_index) const { return readers_[switch_index]; }
  bool held(Instance instance) const { return statuses_[instance.event].held[instance.element]; }
  // Whether one has been found to be no number.
  bool is_undefined() const { return is_undefined_; }

  // Takes them as they stand.
  void Begin();
  // Any of them may have changed, so the next look is at all.
  void MarkAll();
  // Whether each held at the last look, event by event. Recall() ignores another system's.
  std::vector<bool> Held() const;
  void Recall(const std::vector<bool>& held);
  // Finds the modes that have changed since the last look, or have passed zero and jumped back, as
  // that of ceil(t) == t does. True if there are any.
  bool NoteModes(std::span<const std::int64_t> passed_zero);
  // Held or delayed values have changed.
  void NoteJump() { Mark(readers_.size() - 1, -1, 0); }
  // After NoteModes(): makes the turns, and adds to `due` those that have turned true. That counts
  // also if only at the instant itself, when the signs at `passed_zero` are 0. Returns the size of
  // `due` without those that hold only after the instant, as t > 1 does.
  std::size_t Look(std::span<const std::int64_t> passed_zero,
                   std::span<const TimeEvents::Turn> turns, std::vector<Instance>& due);

  // Whether it would hold if the guard at that place had that mode.
  bool WouldHold(Instance instance, std::int64_t place, double mode);

 private:
  struct Status {
    std::optional<Formula> formula;  // None for a periodic event.
    std::vector<bool> held;
    bool all_marked = false;
  };

  // `source` numbers the switches, after them the comparisons, and last all other values that jump.
  void Mark(std::size_t source, int size, int element);
  void LookAtMarked(bool remember, std::vector<Instance>& due);

  const codegen::SmoothSystem& system_;
  TimeEvents& time_events_;
  std::span<double> modes_;
  std::vector<double> seen_modes_;
  std::vector<Status> statuses_;
  std::vector<std::vector<int>> readers_;  // For each source.
  std::vector<int> read_switches_;
  std::vector<Instance> marked_;
  bool is_undefined_ = false;
};

}  // namespace malkus::solve
