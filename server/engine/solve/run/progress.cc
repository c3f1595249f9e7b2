#include "server/engine/solve/run/progress.h"

#include <cmath>
#include <utility>

namespace malkus::solve {
namespace {

// CVODE crosses a fast transient, late in a run, in hundreds of steps that hardly change the time.
// A cascade may take a few rounds for each guard besides.
constexpr std::int64_t kWindow = 8192;
// Of the time so far. Windows that gain less are stuck whatever the state does, once there are more
// of them in a row than it takes to follow a variable through every decade of the doubles.
constexpr double kLeastGain = 1e-11;
constexpr double kLeastShareOfSpan = 1e-20;  // The same, for a run that never gets going.
constexpr int kStillWindows = 5;
// A state that stays within this many tolerances for several windows is caught in the solver's own
// error, as a puck is whose friction is u/sqrt(u**2 + v**2) when it stops. That is hopeless if at
// its pace the run needs more than kHopelessWindows further windows.
constexpr double kQuiet = 1e4;
constexpr int kQuietWindows = 4;
constexpr double kHopelessWindows = 1e4;
constexpr double kSlowdown = 100;  // Against the run's mean pace.

}  // namespace

Watchdog::Watchdog(const Problem& problem, const Point& point)
    : problem_(problem),
      point_(point),
      window_(kWindow + 4 * point.layout().guards.element_count()),
      rounds_left_(window_),
      time_(point.elapsed()) {}

bool Watchdog::Review() {
  rounds_left_ = window_;
  ++windows_;
  const double now = point_.elapsed();
  const double gain = now - std::exchange(time_, now);
  const std::span<const double> state = point_.state();
  bool quiet = !state_.empty() && problem_.grid().span - now > kHopelessWindows * gain;
  point_.layout().state.ForEach([&](std::int64_t i) {
    quiet = quiet && std::abs(state[i] - state_[i]) <= kQuiet * problem_.Tolerance(point_, i);
  });
  quiet_windows_ = quiet ? quiet_windows_ + 1 : 0;
  still_windows_ =
      gain <= kLeastGain * now + kLeastShareOfSpan * problem_.grid().span ? still_windows_ + 1 : 0;
  if (!quiet) state_.assign(state.begin(), state.end());
  // A run that has kept one pace from its start is not stuck, however still its state.
  return still_windows_ >= kStillWindows ||
         (quiet_windows_ >= kQuietWindows && gain * kSlowdown * windows_ < now);
}

}  // namespace malkus::solve
