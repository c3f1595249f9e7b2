#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/regress/library.h"
#include "server/analysis/identify/regress/weak_equations.h"

namespace malkus::identify {

inline constexpr std::size_t kMostTermsInAnEquation = 20;
// In terms' prices. An input seldom multiplies a state, and after a step from rest to u = 1, x*u
// differs from x only by the noise before the step.
inline constexpr double kPriceOfInputInProduct = 1.5;

struct EquationEstimate {
  std::vector<double> xi;  // For each term.
  double tau = 0;          // The error in the rate that noise does not explain.
  double price = 0;        // The chi2 that a term had to explain.
};

// Finds one state's terms: the subset that minimises chi2 + price * size. As the weights depend on
// the coefficients, it alternates between weighting and choosing until the terms settle.
class EquationFit {
 public:
  // A thorough fit scores every near rival of the winner under its own weights. Otherwise it does
  // so only when the call is close.
  EquationFit(WeakEquations& equations, const Library& library, int state,
              std::vector<int> candidates, bool thorough);

  // Starts from nothing, and comes near enough for Settle() in two turns or more.
  EquationEstimate Sketch(int turns);
  // `far` marks the variables that lie far from zero for their spread.
  EquationEstimate Settle(EquationEstimate estimate, const std::vector<bool>& far);

  bool thorough() const { return thorough_; }

  struct Trial {
    std::vector<double> xi;
    double chi2 = 0;
  };
  // Scores some columns of the candidates' factor under their own weights: the lowest chi2 that a
  // few Gauss-Newton steps reach.
  Trial Refine(const Factor& factor, std::span<const int> columns, double tau);

 private:
  struct Choice;

  Choice Choose(EquationEstimate& estimate, bool corrected);
  std::vector<int> ColumnsInUse(const EquationEstimate& estimate) const;
  void ExpandProducts(const Factor& factor, const std::vector<bool>& far,
                      EquationEstimate& estimate);
  void LowerDegrees(const Factor& factor, EquationEstimate& estimate);
  double WeighWithMisfit(const std::vector<double>& xi, double guess);
  std::vector<std::vector<int>> Rivals(const Choice& choice, double price) const;
  std::vector<int> TermsOf(std::span<const int> columns) const;
  std::vector<double> SolveOn(const Factor& factor, std::span<const int> columns) const;

  WeakEquations& equations_;
  const Library& library_;
  int state_;
  bool thorough_;
  std::vector<int> free_;
};

}  // namespace malkus::identify
