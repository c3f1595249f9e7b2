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

Trajectory::Trajectory(Flow& flow, const Vector& start, double first_leg, bool is_timed)
    : flow_(flow),
      first_leg_(first_leg),
      is_timed_(is_timed),
      steps_left_(flow.affordable_steps()),
      leg_{.end = start, .low = start, .high = start},
      low_(start),
      high_(start) {}

bool Trajectory::Extend() {
  if (outcome_ != Leg::Outcome::kFinished || elapsed_ > kLongestRun * first_leg_) return false;
  const double duration = std::max(elapsed_, first_leg_);
  Leg leg = flow_.Advance(leg_.end, is_timed_ ? elapsed_ : 0, duration, steps_left_);
  outcome_ = leg.outcome;
  has_fired_ = has_fired_ || leg.events > 0;
  if (outcome_ != Leg::Outcome::kFinished) return false;
  steps_left_ -= leg.steps;
  elapsed_ += duration;
  low_ = low_.cwiseMin(leg.low);
  high_ = high_.cwiseMax(leg.high);
  leg_ = std::move(leg);
  return true;
}

bool Trajectory::has_waited() const { return !is_timed_ || elapsed_ >= kLongestWait * first_leg_; }

}  // namespace malkus::control
