#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "server/engine/solve/state/jacobian_matrix.h"
#include "server/engine/solve/state/lu.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

// The matrix I - γJ of Newton's iteration in an implicit step, where J is the rates' Jacobian.
// Unknowns are not eliminated from it, which would fill it. Their equations are further rows.
class NewtonMatrix {
 public:
  // Vectors hold the elements of the state at these offsets.
  NewtonMatrix(Workspace& workspace, std::span<const std::int64_t> offsets);

  // At the workspace's point.
  void UpdateJacobian();
  // Of J: the largest sum of sizes in a column, and the sizes on the diagonal.
  double norm() const { return norm_; }
  std::span<const double> damping() const { return damping_; }

  // If there are weights, they scale the rows. The choice of pivots then does not depend on the
  // units, and the rounding errors of large variables stay out of small ones.
  void Form(double gamma, std::span<const double> weights);
  // False if the matrix is singular.
  bool Factorise() { return lu_->Factorise(entries_.data()); }
  void Solve(const double* b, double* x);

 private:
  Workspace& workspace_;
  std::int64_t states_;
  JacobianMatrix jacobian_;
  std::vector<double> entries_;
  std::vector<double> scales_;
  std::vector<double> damping_;
  std::vector<double> sums_;
  std::vector<double> solution_;
  double norm_ = 0;
  std::unique_ptr<Lu> lu_;
};

}  // namespace malkus::solve
