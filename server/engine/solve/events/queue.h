#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/engine/solve/events/time_events.h"

namespace malkus::solve {

// The queued events that have been triggered, and have not fired yet.
class EventQueue {
 public:
  struct Entry {
    Instance instance;
    bool held = false;  // Its condition, just after the trigger.
    bool is_late =
        false;  // It is due just after its time: its condition did not hold on the border.
    std::vector<double> values;  // At the trigger: one for each element that it sets.
    // For each direction of the tangents: the shift of its time. Then the same for each value, its
    // derivative. See Saltation.
    std::vector<double> tangents;
  };
  // What decides between entries that are due. The highest goes first.
  struct Rank {
    double priority = 0;
    double lot = 0;
  };

  // Infinity if it is empty.
  double next() const { return entries_.empty() ? kInfinity : entries_.begin()->first; }
  bool IsDue(double now) const { return next() <= Horizon(now); }

  // The entry stays where it is until it is taken or dropped.
  Entry& Add(double time, Entry entry, bool persists);
  // Drops those that do not persist, if their conditions held and no longer do.
  void DropEnded(absl::FunctionRef<bool(Instance)> holds);
  // If all that are due are late, they become due at `later` instead, in the same order.
  void PostponeLate(double now, double later);
  // One must be due. Those that have no rank come last, in the order of their times and triggers.
  Entry Take(double now, absl::FunctionRef<std::optional<Rank>(Instance)> rank);

  // Empty for a queue that is as new.
  std::vector<double> Save() const;
  // Nothing if the numbers are no queue of that system.
  static std::optional<EventQueue> Load(std::span<const double> numbers,
                                        const engine::System& system);

  EventQueue() = default;
  EventQueue(EventQueue&&) = default;
  EventQueue& operator=(EventQueue&&) = default;

 private:
  using Entries = std::multimap<double, Entry>;

  // A sum of a located root and a delay has the rounding errors of both.
  static double Horizon(double now) { return now + 2 * SameInstant(now); }

  Entries entries_;
  // Those that do not persist. Such an event has one entry at most, since its condition must end
  // before it is triggered again.
  std::map<Instance, Entries::iterator> fleeting_;
  double ties_ = 0;  // How many have been decided by lot.
};

}  // namespace malkus::solve
