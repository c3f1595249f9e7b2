#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/algebra/band_matrix.h"
#include "server/analysis/identify/algebra/factor.h"
#include "server/analysis/identify/regress/regression.h"
#include "server/analysis/identify/regress/term_values.h"
#include "server/analysis/identify/regress/weak_form.h"

namespace malkus::identify {

// The weak equations b = G xi of one state at a time, weighted for the noise on both their sides
// (Bortz, Messenger and Dukic, WENDy).
//
// To first order the residual r = b - G xi is linear in the noise, through b and through the
// Jacobian of the rate. Its covariance C(xi) is banded, and chi2 = r' C^-1 r. If the model only
// approximates the system, C also gets a white error in the rate, of size tau.
//
// Call Linearise(), then Weigh(), then the rest in any order.
class WeakEquations {
 public:
  WeakEquations(WeakForm form, const Library& library, std::vector<Noise> noise);

  const WeakForm& form() const { return form_; }
  std::size_t count() const { return form_.windows().size(); }

  // Sets the state, and the coefficient of each term.
  void Linearise(int state, const std::vector<double>& xi);
  // Returns chi2.
  double Weigh(double tau);

  // The whitened least-squares problem in some terms, which must include the free ones in use.
  // If `corrected`, G is taken at the data less their likeliest noise, so that its solution is a
  // Gauss-Newton step on chi2. That needs a xi which is nearly right.
  std::vector<Factor> Reduce(std::span<const int> terms, bool corrected,
                             const Grouping& grouping = {});

  // The chi2 of the error of integration.
  double IntegrationError();

  // The factor of G, with no weights.
  Factor Unweighted() const;

  // For each window: b, the residual under any coefficients, and the root of C's diagonal.
  const std::vector<double>& change() const { return change_; }
  std::vector<double> Residual(const std::vector<double>& xi) const;
  std::vector<double> Deviations() const;

 private:
  using Columns = std::vector<std::vector<double>>;

  // Fills a row of `pitch` numbers for each window with the terms' integrals.
  void Integrate(const Columns& x, std::span<const int> terms, double* out, std::size_t pitch);
  void ComputeRates();
  void RemoveLikeliestNoise();

  WeakForm form_;
  std::vector<Noise> noise_;
  TermValues values_;
  std::size_t terms_;
  std::size_t pitch_;
  std::vector<double> g_;

  int state_ = -1;
  std::vector<double> xi_;
  double tau_ = 0;
  // For each window.
  std::vector<double> change_;
  std::vector<double> residual_;
  std::vector<double> white_residual_;
  // For each row, and some zeros more.
  std::vector<double> sigma_;  // Of the state.
  std::vector<double> rate_;
  Columns slopes_;             // Of the rate by each variable, times that variable's noise.
  std::vector<double> other_;  // The variance of the rate from the noise in the other variables.
  Columns denoised_;
  std::vector<double> pull_on_rate_;

  BandMatrix covariance_;
  BandMatrix unit_;  // The covariance that tau = 1 adds. It is filled when first needed.
  bool has_unit_ = false;
  BandCholesky cholesky_;
  std::vector<double> work_;
};

}  // namespace malkus::identify
