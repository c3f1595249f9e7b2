#pragma once

#include <algorithm>
#include <cmath>

#include "server/solve/integrator.h"
#include "server/solve/rounding.h"

namespace malkus::solve {

// The order at which a step's cost, which grows as its square, buys the most at this tolerance.
int TaylorOrderFor(double rtol);

// The method of that order is stable for h|λ| up to about this.
inline double StabilityLimit(int order) { return 0.37 * order + 1.4; }

// With fewer stiff steps than this to go, a second compilation costs more than it could save.
inline constexpr double kStepsWorthSaving = 1000;

// Chooses the steps of the Taylor method for one run. A step of 0 means that none can be made.
class StepSizes {
 public:
  // The radius of the series at t, or 0 if it makes no progress.
  static double Allowed(double radius, double t) {
    return radius > std::max(SameInstant(t), kShortest) ? radius : 0;
  }

  // No proposal is shorter, unless the series or the room demand it.
  static double Least(double t) { return 2 * SameInstant(t); }

  double Propose(double radius, double t, double room) {
    allowed_ = Allowed(radius, t);
    if (allowed_ == 0) return ceiling_ = 0;
    if (ceiling_ == 0) ceiling_ = kFirstStepShare * std::min({allowed_, room, 1.0});
    const double h = std::min(allowed_, std::max(ceiling_, Least(t)));
    return proposed_ = h >= room ? room : (t + h) - t;  // So that state and time advance alike.
  }

  // h of the proposed step is tried. Where switches end the steps, looking much further ahead only
  // makes more guards suspect.
  void Try(double h) {
    ceiling_ = h < proposed_ ? std::max(kLookAhead * h, proposed_ / kLookAhead)
                             : std::max(kStepGrowth * h, ceiling_ / 2);
  }

  // The next to try, after h failed the check with that error.
  double Shorten(double h, double t, double error, int order);

  // Whether the last step, of size h, was limited by stability rather than by accuracy.
  bool LooksStiff(double h, const TableView& table, const Problem& problem) const;

 private:
  static constexpr double kLookAhead = 1.5;
  static constexpr double kShortest = 1e-280;  // Clear of underflow.

  double allowed_ = 0;   // By the series of the last step,
  double proposed_ = 0;  // and as offered.
  double ceiling_ = 0;   // For the next step. 0 before the first.
};

}  // namespace malkus::solve
