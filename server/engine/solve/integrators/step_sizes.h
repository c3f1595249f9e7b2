#pragma once

#include <algorithm>
#include <cmath>

#include "server/engine/solve/integrators/integrator.h"
#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {

// Chooses the steps of the Taylor method for one run. A step of 0 means that none can be made.
class StepSizes {
 public:
  // The radius of the series at t, or 0 if it makes no progress.
  static double Allowed(double radius, double t) {
    return radius > std::max(SameInstant(t), kShortestStep) ? radius : 0;
  }

  // No proposal is shorter, unless the series or the room demand it.
  static double Least(double t) { return 2 * SameInstant(t); }

  // Roughly the next step, before its series are known.
  double Expected(double room) const { return ceiling_ > 0 ? ceiling_ : kFirstStepShare * room; }

  double Propose(double radius, double t, double room) {
    allowed_ = Allowed(radius, t);
    if (allowed_ == 0) return ceiling_ = 0;
    if (ceiling_ == 0) ceiling_ = std::min(allowed_, Expected(room));
    const double h = std::min(allowed_, std::max(ceiling_, Least(t)));
    return proposed_ = h >= room ? room : (t + h) - t;  // So that state and time advance alike.
  }

  // h of the proposed step is tried.
  void Try(double h) {
    ceiling_ = h < proposed_ ? std::max(codegen::kLookAhead * h, proposed_ / codegen::kLookAhead)
                             : std::max(kStepGrowth * h, ceiling_ / 2);
  }

  // The next to try, after h failed the check with that error.
  double Shorten(double h, double t, double error, int order);

  // Whether the last step, of size h, was limited by stability rather than by accuracy.
  bool LooksStiff(double h, double time_left, const TableView& table, const double* floors,
                  double rtol) const;

 private:
  double allowed_ = 0;   // By the series of the last step,
  double proposed_ = 0;  // and as offered.
  double ceiling_ = 0;   // For the next step. 0 before the first.
};

}  // namespace malkus::solve
