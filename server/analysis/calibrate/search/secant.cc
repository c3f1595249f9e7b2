#include "server/analysis/calibrate/search/secant.h"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>

namespace malkus::calibrate {

void Secant::MoveTo(const VectorXd& point, const MatrixXd& slopes, const VectorXd& residuals) {
  const VectorXd gradient = slopes.transpose() * residuals;
  const VectorXd step = point_.size() > 0 ? VectorXd(point - point_) : VectorXd::Zero(point.size());
  const VectorXd rise = point_.size() > 0 ? VectorXd(gradient - gradient_) : step;
  point_ = point;
  gradient_ = gradient;
  const double curvature = step.dot(rise);
  if (!(curvature > 0)) return;
  const VectorXd missed = rise - slopes.transpose() * (slopes * step);
  // S shrinks with the residuals, which the update alone would be slow to follow.
  if (const double expected = std::abs(step.dot(rest_ * step)); expected > 0)
    rest_ *= std::min(1.0, std::abs(step.dot(missed)) / expected);
  const VectorXd error = missed - rest_ * step;
  const VectorXd along = rise / curvature;
  const MatrixXd half = (error - step.dot(error) / 2 * along) * along.transpose();
  rest_ += half + half.transpose();
  if (!rest_.allFinite()) rest_.setZero();
  const Eigen::SelfAdjointEigenSolver<MatrixXd> parts(rest_);
  rows_ =
      parts.eigenvalues().cwiseMax(0).cwiseSqrt().asDiagonal() * parts.eigenvectors().transpose();
}

}  // namespace malkus::calibrate
