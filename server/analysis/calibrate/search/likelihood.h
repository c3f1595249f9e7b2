#pragma once

#include <optional>

#include "server/analysis/calibrate/search/fit.h"

// The likelihood of a problem that states its noise. Each measurement and each prior is a *term*,
// with a residual z in units of its spread, and s the logarithm of that spread. Twice the term's
// negative logarithm is a constant and
//
//   z² + 2s    or, under Laplace's law,    2|z| + 2s.
//
// A least-squares step lowers that if it has two rows for each term: z + dz, and 1 + ds. Their
// squares have the term's gradient, and at the optimum a spread's curvature. For Laplace's law the
// first row is divided by √|z|, which is iteratively reweighted least squares.
namespace malkus::calibrate {

// Each row has its slopes, and then its residual.
struct Terms {
  MatrixXd rows;
  // What the rows' squares lack of twice the negative logarithm, but for a constant that keeps it
  // above zero.
  double remainder = 0;
};

// These two need a fit that is not weighed kByWeights. The first is by the experiment's quantities,
// and the second by all, at those values.
Terms TermsOfMeasurements(const Problem& problem, const Fit& fit, int experiment,
                          const Segment& segment);
Terms TermsOfPriors(const Problem& problem, const Fit& fit, const VectorXd& values);

bool HasLaplaceTerms(const Problem& problem);

// The sum of the measurements' z².
double ChiSquared(const Problem& problem, const Fit& fit);
// Of the measurements as they were taken, and not on their scales.
double NegativeLogOfStatedLikelihood(const Problem& problem, const Fit& fit);
// Nothing if there are no priors.
std::optional<double> NegativeLogPrior(const Problem& problem, const VectorXd& values);

}  // namespace malkus::calibrate
