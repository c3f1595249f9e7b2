#pragma once

#include <cmath>
#include <span>

namespace malkus::sweep {

// Of the step from a signal's first value to its last, as sweep.proto defines them.
struct StepResponse {
  double overshoot = NAN;
  double rise = NAN;
  double settling = NAN;
};

// All are NaN if the signal ends where it began, or has not settled. So is any that the rows are
// too far apart to give.
StepResponse StepResponseOf(std::span<const double> t, std::span<const double> y);

}  // namespace malkus::sweep
