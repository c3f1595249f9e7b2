#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "server/analysis/identify/algebra/band_matrix.h"
#include "server/analysis/identify/prepare/noise.h"
#include "server/analysis/identify/regress/weak_form.h"
#include "server/base/poll.h"

namespace malkus::identify {

// The weights of one state's weak equations b = G xi, for the noise on both their sides (Bortz,
// Messenger and Dukic, WENDy). A class that knows the terms supplies the rate and its slopes.
//
// To first order the residual r = b - G xi is linear in the noise, through b and through the
// Jacobian of the rate. Its covariance C(xi) is banded, and chi2 = r' C^-1 r. If the model only
// approximates the system, C also gets a white error in the rate, of size tau.
class WeakWeights {
 public:
  const WeakForm& form() const { return form_; }
  std::size_t count() const { return form_.windows().size(); }

  // Returns chi2. The rest needs this first.
  double Weigh(double tau);

  // The error of integration in each window, and its chi2.
  std::vector<double> IntegrationErrors() const;
  double IntegrationError() const;

  // For each window: b, and the root of C's diagonal.
  const std::vector<double>& change() const { return change_; }
  std::vector<double> Deviations() const;

 protected:
  WeakWeights(WeakForm form, std::vector<Noise> noise);

  void SetState(int state);
  // From `slopes_`.
  void ComputeCovariance();
  // Fills `denoised_`.
  void RemoveLikeliestNoise();

  WeakForm form_;
  std::vector<Noise> noise_;
  // For each window.
  std::vector<double> change_;
  std::vector<double> residual_;
  std::vector<double> white_residual_;
  // For each row, and some zeros more.
  std::vector<double> rate_;
  // Of the rate by each variable, times that variable's noise.
  std::vector<std::vector<double>> slopes_;
  std::vector<std::vector<double>> denoised_;

  BandMatrix covariance_;
  BandCholesky cholesky_;

 private:
  int state_ = -1;
  double tau_ = 0;
  std::vector<double> sigma_;  // Of the state.
  std::vector<double> other_;  // The variance of the rate from the noise in the other variables.
  std::vector<double> pull_on_rate_;
  BandMatrix unit_;  // The covariance that tau = 1 adds. It is filled when first needed.
  bool has_unit_ = false;
};

// Long loops over windows stop now and then to poll.
template <typename Visit>
void InBatches(std::size_t count, const Visit& visit) {
  constexpr std::size_t kWindowsAtOnce = 128;
  for (std::size_t first = 0; first < count; first += kWindowsAtOnce) {
    base::Poll();
    visit(first, std::min(first + kWindowsAtOnce, count));
  }
}

}  // namespace malkus::identify
