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

// A least-squares fit needs this many windows for each term, to leave some for judging it.
inline constexpr std::size_t kWindowsForATerm = 2;

// The chi2 that a term must explain where noise is the only error. Schwarz's ln N keeps the chance
// of a false term falling as the rows grow, and 2 ln P is the luck of the best of P useless terms.
double PriceOfChance(std::size_t rows, std::size_t candidates);

// How hard a fit looks. With few rows, a subset's chi2 depends much on whose weights it is given,
// and new weights cost little. With many, neither holds.
struct Effort {
  // Whether a subset is always scored under its own weights, or only when the call is close.
  bool thorough;
  // Centres in a half-width. Four catch nearly all that the data can tell; three cost half as much.
  std::size_t density;
  // The factor by which its own weights may lower the chi2 of a shorter subset, and of one
  // that is a single term off the winner.
  double gain_of_shorter;
  double gain_of_neighbour;
  // The share of a price by which they may lower it for each term more.
  double gain_of_longer;
  // How exactly ln chi2 is matched by the misfit, which is about as exactly as it is known.
  double misfit_tolerance;
};
inline constexpr Effort kThorough = {true, 4, 4, 30, 0.8, 0.04};
inline constexpr Effort kQuick = {false, 3, 1.2, 0, 0.4, 0.15};

struct EquationEstimate {
  std::vector<double> xi;  // For each term.
  double tau = 0;          // The error in the rate that noise does not explain.
  double price = 0;        // The chi2 that a term had to explain.
};

// Finds one state's terms: the subset that minimises chi2 + price * size. As the weights depend on
// the coefficients, it alternates between weighting and choosing until the terms settle.
class EquationFit {
 public:
  EquationFit(WeakEquations& equations, const Library& library, int state,
              std::vector<int> candidates, const Effort& effort);

  // Starts from nothing, and comes near enough for Settle(). If it is `polished`, it ends with a
  // Gauss-Newton step.
  EquationEstimate Sketch(bool polished);
  // `far` marks the variables that lie far from zero for their spread.
  EquationEstimate Settle(EquationEstimate estimate, const std::vector<bool>& far);

  // Keeps the terms of `xi`, which must be all the candidates, and fits their coefficients.
  EquationEstimate Adopt(std::vector<double> xi);

  bool thorough() const { return effort_.thorough; }

  struct Trial {
    std::vector<double> xi;
    double chi2 = 0;
  };
  // Scores some columns of the candidates' factor under their own weights: the lowest chi2 that a
  // few Gauss-Newton steps reach.
  Trial Refine(const Factor& factor, const std::vector<int>& columns, double tau);
  // The same under the factor's weights.
  Trial Solve(const Factor& factor, const std::vector<int>& columns) const;

  const std::vector<int>& candidates() const { return free_; }
  std::vector<int> ColumnsInUse(const EquationEstimate& estimate) const;

 private:
  struct Choice;

  Choice Choose(EquationEstimate& estimate, bool corrected);
  void ExpandProducts(const Factor& factor, const std::vector<bool>& far,
                      EquationEstimate& estimate);
  void LowerDegrees(const Factor& factor, EquationEstimate& estimate);
  double WeighWithMisfit(const std::vector<double>& xi, double guess);
  std::vector<std::vector<int>> Rivals(const Choice& choice, double price) const;

  WeakEquations& equations_;
  const Library& library_;
  int state_;
  Effort effort_;
  std::vector<int> free_;
};

}  // namespace malkus::identify
