#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/regress/weak_equations.h"

namespace malkus::identify {

// Finds the rows that a fitted equation shows to be unlike the rest. A window's score is its
// residual over the deviation that the noise gives it. It is judged against the other scores, since
// an equation that only approximates the system misses everywhere.
class Misfit {
 public:
  // The equations must have been weighed for the state. `pieces` are those of their form.
  Misfit(const WeakEquations& equations, const std::vector<double>& xi,
         std::span<const Piece> pieces);

  // The error in the rate, as a share of it.
  double share() const { return share_; }

  // A fault may die away smoothly, so it lasts until the equation holds again. This cuts the
  // windows beside faults that are outliers. `unbroken` are the pieces before faults cut them.
  void CutTails(std::span<const Piece> unbroken, std::vector<Cut>& cuts) const;

  // Cuts the stretches that obey other laws. If there are too many, they belong to the system, and
  // their number is returned. Those at the end of a piece are cut even then.
  int CutOtherLaws(std::vector<Cut>& cuts) const;

 private:
  const std::vector<WeakForm::Window>& windows_;
  std::span<const Piece> pieces_;
  std::vector<double> scores_;  // Zero where the residual is negligible.
  double outlier_;
  double other_law_;
  double share_;
};

// What the cuts leave of a piece is no more to be trusted if it is shorter than a window, or than
// the gaps on its two sides. This adds cuts for those.
std::vector<Cut> WithoutSlivers(std::span<const Piece> pieces, std::vector<Cut> cuts,
                                std::span<const std::size_t> half_widths);

}  // namespace malkus::identify
