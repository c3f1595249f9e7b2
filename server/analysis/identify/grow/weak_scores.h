#pragma once

#include <vector>

#include "server/analysis/identify/grow/formula.h"
#include "server/analysis/identify/regress/weak_weights.h"

namespace malkus::identify {

// One state's weak equations in any terms, as a least-squares problem under the weights of one
// equation. Call Take(), then Pose(), and then the rest.
class WeakScores : public WeakWeights {
 public:
  WeakScores(WeakForm form, std::vector<Noise> noise, int state);

  // Takes the equation's weights, and returns its chi2 if noise is the only error.
  double Take(const Equation& equation);
  // From now on, the weights allow for the error of integrating the last equation's rate.
  void AllowForIntegration();
  // The white error in the rate that would bring the last equation's chi2 to one for each window.
  double Misfit();

  // Poses the problem with that error in the rate. With none, terms are taken at the data less
  // their likeliest noise, so that the solution is a Gauss-Newton step on chi2.
  void Pose(double tau);
  const std::vector<double>& target() const { return target_; }
  // Empty if the term is not finite.
  std::vector<double> Column(const Formula& term);
  // The same for a term with those values in the rows of the form.
  std::vector<double> Column(std::span<const double> values);

  // The last equation's root mean square residual, over that of the empty equation.
  double Share() const;

 private:
  void Integrate(std::vector<double>& out) const;

  Equation equation_;
  Columns at_;  // Where the terms are taken.
  std::vector<double> values_;
  std::vector<double> allowance_;
  std::vector<double> target_;
};

}  // namespace malkus::identify
