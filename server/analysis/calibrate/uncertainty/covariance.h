#pragma once

#include <vector>

#include "server/analysis/calibrate/search/fit.h"

namespace malkus::calibrate {

// 95 % of a normal distribution lie within so many deviations.
inline constexpr double kDeviationsOfInterval = 1.959963984540054;

// How well the data determine the quantities, to first order.
//
// Least squares moves the estimates by (JᵀJ)⁻¹Jᵀe for errors e, so their covariance is the
// *sandwich* (JᵀJ)⁻¹ JᵀΣJ (JᵀJ)⁻¹. For Σ, see serial_noise.h. If the noise is stated, the
// covariance is the inverse of Fisher's information.
struct Covariance {
  struct Entry {
    // Other quantities can undo any change of it. The figures below are then 0, as for one held.
    bool is_redundant = false;
    double std_error = 0;   // The median over what the noise may be like.
    double half_width = 0;  // Of the 95 % interval, which allows for all that it may be like.
    double textbook = 0;  // The standard error if the fit's weights were exact and all else white.
  };

  std::vector<Entry> entries;
  MatrixXd matrix;  // The mean over that.
  // Column j is how the best values of all follow a change of the quantity j by 1.
  MatrixXd follows;
  // For each channel: the probability that its noise has a slow part beside a white one.
  std::vector<double> drifts;
};

// The fit is weighed by its likelihood. The quantities that are `held` count as known.
Covariance CovarianceOf(const Simulator& simulator, const Fit& fit, const std::vector<bool>& held);

}  // namespace malkus::calibrate
