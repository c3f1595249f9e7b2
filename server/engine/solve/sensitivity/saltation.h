#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/solve/events/events.h"
#include "server/engine/solve/state/rows.h"
#include "server/engine/solve/state/workspace.h"
#include "server/engine/solve/switches/guards.h"

namespace malkus::solve {

// Gives the tangents s their jumps at a run's instants (Hiskens and Pai 2000).
//
// An instant at which a function g is zero moves along each direction by its *shift*,
// τ = -dg/ġ. Where the rates jump from f⁻ to f⁺, and an event sets a variable to r,
//
//   s⁺ = s⁻ - (f⁺ - f⁻) τ,   or for that variable   s⁺ = dr + ṙ τ - f⁺ τ.
//
// An instant has stages: crossings and arrivals, each round of events, and a tick. Each stage lies
// between a call of Before() and one of the three that follow it. What happens only because of an
// earlier stage inherits its shift. Where causes with different shifts coincide, they are undone
// one by one, which tells each one's part of the jump.
class Saltation {
 public:
  // The guards and the events must outlive this.
  Saltation(const Workspace& workspace, Guards& guards, const Events& events);

  void Before();
  void AfterCrossing(Workspace& workspace);
  void AfterEvents(Workspace& workspace);
  void AfterTick(Workspace& workspace);
  // Between stages: gives the events that have just joined the queue their tangents.
  void AfterTriggers(Workspace& workspace);

  // A body that sign(0) = 0 leaves at rest may be held there by friction, which its tangents would
  // not know. This lets it slide instead, which is the same motion.
  void EndRest(Workspace& workspace);
  // If an event has decided the time of the last row, its derivatives follow that time.
  void MoveRow(Workspace& workspace, Rows& rows);

 private:
  using Shift = std::vector<double>;
  struct Cause {
    Shift shift;
    std::vector<std::int64_t> offsets;  // In the point, of what it has changed.
  };
  // Of a variable.
  struct Element {
    std::int64_t offset;  // In the state.
    codegen::TangentPlaces tangent;
  };
  // An element of a delay that has a lag.
  struct Tap {
    struct Jump {
      double elapsed;
      double height;
      Shift moment;  // The height times the shift.
    };

    int delay;
    int element;
    double longest_lag = 0;
    std::deque<Jump> jumps;  // Of the signal, by time.
  };

  bool FindChangedModes();
  void Look(Workspace& workspace);
  std::vector<double> Levels(Workspace& workspace) const;
  void Move(Workspace& workspace) const;
  std::optional<Shift> ShiftOf(const Workspace& workspace, const codegen::Motion& motion,
                               std::int64_t element) const;
  std::optional<Shift> ShiftOfGuard(const Workspace& workspace, std::int64_t place) const;
  std::optional<Shift> ShiftOfArrival(const Workspace& workspace, const Tap& tap) const;
  Shift ShiftOfEvent(const Workspace& workspace, Instance instance) const;
  double DerivativeOfWrite(const Workspace& workspace, const Events::Write& write, int j,
                           double shift) const;
  std::vector<std::int64_t> OffsetsOfMode(std::int64_t place) const;
  bool Jumps(const Tap& tap, double height) const;
  void Add(Shift shift, std::span<const std::int64_t> offsets);
  void Apply(Workspace& workspace);
  std::vector<double> Undo(Workspace& workspace, const Cause& cause);
  void Charge(std::span<const double> from, std::span<const double> to, const Shift& shift);

  Guards& guards_;
  const Events& events_;
  const engine::System& system_;
  const codegen::PointLayout& layout_;
  std::span<double> point_;
  int directions_;
  std::vector<Element> elements_;
  std::vector<codegen::TangentPlaces> variables_;
  std::vector<codegen::TangentPlaces> held_;
  std::vector<Tap> taps_;
  std::vector<bool> is_still_;  // For each switch: whether no direction moves its guard.

  // Of the instant.
  double elapsed_ = -1;
  Shift last_;
  std::optional<Shift> of_row_;
  absl::flat_hash_map<std::int64_t, Shift> of_guards_;  // Those that have changed their modes.
  // Of the stage. The levels are the rates of the model's own variables, and then the taps'
  // signals.
  std::vector<double> before_;
  std::vector<double> after_;
  std::vector<double> rates_before_;  // In the state's layout.
  std::vector<double> levels_before_;
  std::vector<double> levels_after_;
  std::vector<std::int64_t> changed_;  // Guards that have a new mode, and no cause yet.
  std::vector<Cause> causes_;
};

}  // namespace malkus::solve
