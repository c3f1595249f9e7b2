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

// The signal is linear between its rows. All are NaN if it ends where it began.
StepResponse StepResponseOf(std::span<const double> t, std::span<const double> y);

}  // namespace malkus::sweep
