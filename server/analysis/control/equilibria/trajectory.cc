#include "server/analysis/control/equilibria/trajectory.h"

#include <algorithm>
#include <utility>

namespace malkus::control {
namespace {

// In first legs. Time scales 30 decades apart are within reach.
constexpr double kLongestRun = 1e36;
// Nothing tells when a condition on time will turn true.
constexpr double kLongestWait = 1e9;

}  // namespace

bool Trajectory::Extend() {
  if (outcome != Leg::Outcome::kFinished || elapsed > kLongestRun * first_leg) return false;
  const double duration = std::max(elapsed, first_leg);
  Leg next = flow.Advance(leg.end, is_timed ? elapsed : 0, duration, steps_left);
  outcome = next.outcome;
  has_fired = has_fired || next.events > 0;
  if (outcome != Leg::Outcome::kFinished) return false;
  steps_left -= next.steps;
  elapsed += duration;
  low = low.cwiseMin(next.low);
  high = high.cwiseMax(next.high);
  leg = std::move(next);
  return true;
}

bool Trajectory::has_waited() const { return !is_timed || elapsed >= kLongestWait * first_leg; }

}  // namespace malkus::control
