#pragma once

#include <functional>
#include <vector>

#include "server/analysis/calibrate/search/coordinates.h"
#include "server/analysis/calibrate/search/fit.h"

namespace malkus::calibrate {

// A longer step in a coordinate is rejected with no run. Beyond it a linear model means nothing,
// and a parameter would fly off to where the data no longer feel it.
inline constexpr double kLongestStep = 1.5;
// Each rejection shortens the step by a growing factor, so this many leave nothing to try.
inline constexpr int kMostRejections = 8;

struct Descent {
  std::vector<bool> fixed;  // For each quantity, or empty.
  // It ends where a Gauss-Newton step would gain less than this many variances of a residual. The
  // estimates are then within its root, in standard errors, of the optimum (Bates and Watts 1981).
  double tolerance = 1e-6;
  int most_trials = 200;
  bool has_prior = false;                 // The square of each coordinate joins the sum.
  std::size_t window = -1;                // As for a Linearisation.
  std::function<void(const Fit&)> watch;  // Sees each better fit.
  bool uses_secant = false;  // For a fit as stated that is near its optimum: see secant.h.
};

// Takes the fit to the nearest minimum of its sum of squares within the bounds, by Ceres's
// Levenberg-Marquardt method, and sets its ending. A trial whose run fails is a rejected step.
void Descend(Simulator& simulator, const Coordinates& coordinates, const Descent& descent,
             Fit& fit);

}  // namespace malkus::calibrate
