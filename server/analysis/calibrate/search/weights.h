#pragma once

#include <vector>

#include "server/analysis/calibrate/search/fit.h"

// A measurement's weight is one over its deviation: the channel's, times the measurement's *level*.
// The level is 1, or with relative noise the size of the value.
namespace malkus::calibrate {

// What the residuals of a channel are like, each divided by its level.
struct Residuals {
  Index count = 0;
  double sum_of_squares = 0;
  double correlation = 0;  // With the one before. It is taken about zero, so an offset counts too.
  double correlation_of_steps = 0;  // The same of their differences.
  double unexplained = 0;           // Their sum of squares, with no levels, over that of the data.
  bool is_exact = false;            // They are as small as a solver's error.

  // How many of them say as much as one independent residual would.
  double redundancy() const;
  bool are_correlated() const;
};

std::vector<Residuals> DescribeResiduals(const Simulator& simulator, const Fit& fit);

// For a model that may be far off: each channel's deviation is its spread.
void WeighByData(const Simulator& simulator, Fit& fit);
// For a model that has seen few rows: large enough to allow for that, and for correlation.
void WeighWithCaution(const Simulator& simulator, Fit& fit);
// Takes the weight from the few residuals that are as large as the data's spread, if they are few.
// A row on the wrong side of a jump has one, and a slope that knows nothing of the jump.
void DiscountFarRows(const Simulator& simulator, Fit& fit);
// By the deviations that make the residuals likeliest. Returns the largest relative change of a
// weight, apart from a change of all alike. If the noise is stated, the fit follows it from now on,
// and that is 0.
double WeighByLikelihood(const Simulator& simulator, Fit& fit);

// At the fit's weights, with the defects. If the noise is stated, at that.
double NegativeLogLikelihood(const Problem& problem, const Fit& fit);
// With the priors too, if there are any.
double NegativeLogPosterior(const Problem& problem, const Fit& fit);

}  // namespace malkus::calibrate
