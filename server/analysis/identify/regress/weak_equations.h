#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/algebra/factor.h"
#include "server/analysis/identify/regress/regression.h"
#include "server/analysis/identify/regress/term_values.h"
#include "server/analysis/identify/regress/weak_weights.h"

namespace malkus::identify {

// The weighted weak equations of one state at a time, in the terms of a library.
//
// Call Linearise(), then Weigh(), then the rest in any order.
class WeakEquations : public WeakWeights {
 public:
  WeakEquations(WeakForm form, const Library& library, std::vector<Noise> noise);

  // Sets the state, and the coefficient of each term.
  void Linearise(int state, const std::vector<double>& xi);

  // The whitened least-squares problem in some terms, which must include the free ones in use.
  // If `corrected`, G is taken at the data less their likeliest noise, so that its solution is a
  // Gauss-Newton step on chi2. That needs a xi which is nearly right.
  std::vector<Factor> Reduce(std::span<const int> terms, bool corrected,
                             const Grouping& grouping = {});

  // Of those terms: the constant, those in use, and `more` that forward selection adds. Unlike
  // Reduce(), its time does not grow with the square of the terms.
  std::vector<int> Screen(std::span<const int> terms, std::size_t more);

  // The factor of G, with no weights.
  Factor Unweighted() const;

  // For each window, under any coefficients.
  std::vector<double> Residual(const std::vector<double>& xi) const;

 private:
  using Columns = std::vector<std::vector<double>>;

  // Fills a row of `pitch` numbers for each window with the terms' integrals.
  void Integrate(const Columns& x, std::span<const int> terms, double* out, std::size_t pitch);
  void ComputeRates();
  // Fills `work_` with the whitened [G b], and returns the pitch of its rows.
  std::size_t Whiten(std::span<const int> terms, bool corrected);

  TermValues values_;
  std::size_t terms_;
  std::size_t pitch_;
  std::vector<double> g_;
  std::vector<double> xi_;
  std::vector<double> work_;
};

}  // namespace malkus::identify
