#pragma once

#include <cstdint>

#include "server/analysis/control/equilibria/flow.h"

namespace malkus::control {

// A run with no set end. Each leg doubles its length, so that a few reach any time scale.
class Trajectory {
 public:
  // Periodic events are counted from the start of each leg, so `first_leg` must be their common
  // period. Without `is_timed`, each leg starts its clock at 0.
  Trajectory(Flow& flow, const Vector& start, double first_leg, bool is_timed);

  // False once the run has failed, or has had its share of steps or legs.
  bool Extend();

  // The last leg that was finished.
  const Leg& leg() const { return leg_; }
  Leg::Outcome outcome() const { return outcome_; }
  double elapsed() const { return elapsed_; }
  // The range of each state over the whole run.
  const Vector& low() const { return low_; }
  const Vector& high() const { return high_; }
  bool has_fired() const { return has_fired_; }
  // Whether the run is long enough for events that read the time to have had their say.
  bool has_waited() const;

 private:
  Flow& flow_;
  double first_leg_;
  bool is_timed_;
  std::int64_t steps_left_;
  Leg leg_;
  Leg::Outcome outcome_ = Leg::Outcome::kFinished;
  double elapsed_ = 0;
  Vector low_, high_;
  bool has_fired_ = false;
};

}  // namespace malkus::control
