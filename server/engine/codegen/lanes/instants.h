#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "server/engine/codegen/lanes/delay_lines.h"
#include "server/engine/codegen/lanes/switching.h"

namespace malkus::codegen::lanes {

// What happens between two steps: delayed values arrive, events fire in rounds, and clocks tick.
class Instants {
 public:
  Instants(Context& context, Switching& switching, std::span<const engine::Clock> clocks);

  // At the start, once the state is there.
  void Open();
  // The time at which the next step must end.
  Expr NextStop();
  // Whether a clock, a periodic event or an arrival is due.
  Expr AnyBeat();
  // Gives up if the last step took a guard on from its border, where an event may be a barrier.
  void CheckContacts();
  // After a step that a crossing or a beat has ended.
  void Pass();

  Expr stopped() const { return *stopped_; }
  Expr count() const { return *count_; }

 private:
  // The times (offset + count*spacing)/scale since the start.
  struct Beat {
    Expr spacing;
    Expr offset;
    Expr scale;
    Expr start;  // The start's time, scaled likewise, or NaN if that is no whole number.
    Variable count;
    Variable time;
  };
  // One element of an event.
  struct Trigger {
    const engine::Event* event;
    int element;
    Variable held;  // Its condition's truth.
    Variable is_due;
    int beat = -1;
  };

  void AddBeats(Expr period, Expr offset);
  // With its rounding.
  Expr Now() const { return FusedAdd(*c_.elapsed, kSameInstant * *c_.elapsed); }
  Expr IsDue(const Beat& beat) const { return *beat.time <= Now(); }
  void MoveOn(const Beat& beat, Expr if_true);
  Expr AnyTick() const;
  Expr AnyEvent() const;
  void Look(bool remembers);
  void Fire();
  void Tick();
  bool MayTurn(const engine::Event& event, const Switch& guard) const;
  bool OnlySteers(const engine::Event& event, const Switch& guard) const;

  Context& c_;
  Switching& switching_;
  DelayLines delays_{c_};
  std::vector<Beat> beats_;
  std::size_t clock_beats_ = 0;  // They come first.
  std::vector<Trigger> triggers_;
  Variable stopped_ = c_.b.New();
  Variable count_ = c_.b.New();
  Variable fired_together_ = c_.b.New();  // Several events, at the last instant.
};

}  // namespace malkus::codegen::lanes
