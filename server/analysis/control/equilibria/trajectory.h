#pragma once

#include <cstdint>

#include "server/analysis/control/equilibria/flow.h"

namespace malkus::control {

// A run with no set end. Each leg doubles its length, so that a few reach any time scale.
struct Trajectory {
  // False once the run has failed, or has had its share of steps or legs.
  bool Extend();
  // Whether the run is long enough for events that read the time to have had their say.
  bool has_waited() const;

  Flow& flow;
  const Vector start;
  // Periodic events are counted from the start of each leg, so this must be their common period.
  const double first_leg;
  const bool is_timed;  // Otherwise each leg starts its clock at 0.

  Leg leg{.end = start, .low = start, .high = start};  // The last that was finished.
  Leg::Outcome outcome = Leg::Outcome::kFinished;
  double elapsed = 0;
  Vector low = start, high = start;  // The range of each state over the whole run.
  bool has_fired = false;
  std::int64_t steps_left = flow.affordable_steps();
};

}  // namespace malkus::control
