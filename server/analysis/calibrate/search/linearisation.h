#pragma once

#include <span>
#include <vector>

#include "server/analysis/calibrate/search/fit.h"
#include "server/analysis/calibrate/search/likelihood.h"

namespace malkus::calibrate {

// The square, upper triangular R with RᵀR = AᵀA.
MatrixXd Triangle(const MatrixXd& a);

// That of a segment's weighted slopes, with its weighted residuals as a last column. It stands for
// all of the segment's rows in a least-squares step.
Terms Reduce(const Problem& problem, const Fit& fit, int experiment, const Segment& segment);
// For each experiment and each of its segments.
using Reductions = std::vector<std::vector<Terms>>;
// Only those within the window are filled in.
Reductions ReduceAll(const Problem& problem, const Fit& fit, std::size_t window);

// A fit's sum of squares near its values, with the nodes eliminated one after another, as in a
// square-root information filter (Bierman 1977). The cost is linear in their number.
class Linearisation {
 public:
  // Only the last `window` segments of each track count, and the node of the first of those is
  // held.
  Linearisation(const Problem& problem, const Fit& fit, std::size_t window = -1)
      : Linearisation(problem, fit, window, ReduceAll(problem, fit, window)) {}
  Linearisation(const Problem& problem, const Fit& fit, std::size_t window,
                const Reductions& reductions);

  // [R r]: with the best nodes, a change d of the quantities gives |R d + r|² and a constant.
  const MatrixXd& triangle() const { return triangle_; }
  // How much less the sum would be with the best nodes.
  double gain_of_nodes() const { return gain_of_nodes_; }

  // For the slopes of some function of an experiment's last segment: its slopes by all quantities
  // as the node follows them, and the variance that the node adds.
  std::pair<VectorXd, double> Project(int experiment, const VectorXd& slopes) const;
  // The weighted slopes of an experiment's measurements by its own quantities, as the nodes follow.
  MatrixXd Jacobian(int experiment, const Fit::Track& track) const;

 private:
  const Problem& problem_;
  MatrixXd triangle_;
  double gain_of_nodes_ = 0;
  // For each experiment and free node, the rows that give it. Their columns are the node, the next
  // one if there is one, the experiment's quantities and the residual.
  std::vector<std::vector<MatrixXd>> nodes_;
};

}  // namespace malkus::calibrate
