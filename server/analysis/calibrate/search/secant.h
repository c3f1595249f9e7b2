#pragma once

#include "server/analysis/calibrate/search/segment.h"

namespace malkus::calibrate {

// The Hessian of a sum of squares is JᵀJ + S, where S comes from the residuals' own curvature.
// Gauss-Newton steps leave S out. Where it outweighs JᵀJ in one direction, they must be damped in
// all, and crawl. This learns S from how the gradient changes (Dennis, Gay and Welsch 1981).
class Secant {
 public:
  explicit Secant(Index size) : rest_(MatrixXd::Zero(size, size)), rows_(rest_) {}

  // Takes the slopes and the residuals at the next point.
  void MoveTo(const VectorXd& point, const MatrixXd& slopes, const VectorXd& residuals);

  // Further slopes, with no residuals. They add the part of S that is positive.
  const MatrixXd& rows() const { return rows_; }

 private:
  MatrixXd rest_;
  MatrixXd rows_;
  VectorXd point_;
  VectorXd gradient_;
};

}  // namespace malkus::calibrate
