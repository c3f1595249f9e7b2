#include "server/engine/solve/run/progress.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace malkus::solve {
namespace {

// CVODE crosses a fast transient, late in a run, in hundreds of steps that hardly change the time.
// A cascade may take a few rounds for each guard besides.
constexpr std::int64_t kWindow = 8192;
// Together, more rounds than it takes to follow a variable through every decade of the doubles.
constexpr int kHopelessWindows = 5;
// About a minute's work for a small model.
constexpr double kHopelessRounds = 1e8;

// The time stands still in a window that gains this share of it: some five roundings a round.
constexpr double kLeastGain = 1e-11;
constexpr double kLeastShareOfSpan = 1e-20;  // The same, for a run that never gets going.
// The errors of a window's steps add up to about this many tolerances. A state that stays within
// them is caught in the solver's error, if the run has also slowed down by the factor below. One
// that has kept its pace from the start is merely at rest.
constexpr double kQuietTolerances = 1e4;
constexpr double kSlowdown = 100;
// A guard's return to its border costs an instant, its events, and the steps out and back.
constexpr std::int64_t kRoundsPerReturn = 8;

}  // namespace

Watchdog::Watchdog(const Problem& problem, const Point& point)
    : problem_(problem),
      point_(point),
      window_(kWindow + 4 * point.layout().guards.element_count()),
      rounds_left_(window_),
      time_(point.elapsed()) {}

bool Watchdog::Review(std::int64_t small_returns) {
  rounds_left_ = window_;
  ++windows_;
  const double now = point_.elapsed();
  const double span = problem_.end().elapsed;
  const double gain = now - std::exchange(time_, now);
  const std::int64_t returns = small_returns - std::exchange(small_returns_, small_returns);
  const bool is_quiet = !HasStateMoved() && gain * kSlowdown * windows_ < now;
  const bool is_still = gain <= kLeastGain * now + kLeastShareOfSpan * span;
  const auto is_hopeless = [&](std::int64_t idle) {
    return idle > 0 && static_cast<double>(idle) * (span - now) >= kHopelessRounds * gain;
  };
  blames_chatter_ = is_hopeless(std::min(window_, kRoundsPerReturn * returns));
  const bool hopeless = blames_chatter_ || ((is_quiet || is_still) && is_hopeless(window_));
  hopeless_windows_ = hopeless ? hopeless_windows_ + 1 : 0;
  return hopeless_windows_ >= kHopelessWindows;
}

bool Watchdog::HasStateMoved() {
  const std::span<const double> state = point_.state();
  bool moved = state_.empty();
  point_.layout().state.ForEach([&](std::int64_t i) {
    moved = moved ||
            !(std::abs(state[i] - state_[i]) <= kQuietTolerances * problem_.Tolerance(point_, i));
  });
  if (moved) state_.assign(state.begin(), state.end());
  return moved;
}

}  // namespace malkus::solve
