#pragma once

#include <cstdint>
#include <memory>

#include "server/engine/codegen/kernels/jacobian.h"

namespace malkus::solve {

// Solves linear systems of one pattern by LU factorisation: Eigen's if they are dense, else KLU's.
class Lu {
 public:
  static std::unique_ptr<Lu> For(std::int64_t size, const codegen::JacobianPlan& pattern);
  virtual ~Lu() = default;

  // The entries go column by column. False if the matrix is singular.
  virtual bool Factorise(double* entries) = 0;
  // Replaces the right-hand side by the solution.
  virtual void Solve(double* x) = 0;
};

}  // namespace malkus::solve
