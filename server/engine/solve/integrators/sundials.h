#pragma once

#include <sundials/sundials_linearsolver.h>
#include <sundials/sundials_matrix.h>
#include <sundials/sundials_nvector.h>

#include <cstdint>
#include <span>

#include "server/engine/codegen/kernels/jacobian.h"

// Debian compiles SUNDIALS with no optimisation. These are its serial vector, matrices and solvers
// with the loops that CVODE spends its time in replaced.
namespace malkus::solve::sundials {

// Its weighted norm is the largest element, not the root mean square, so that the tolerance holds
// for each variable however many there are.
N_Vector NewVector(std::int64_t size, SUNContext context);

double* Elements(N_Vector vector);

// Dense, or sparse by columns.
SUNMatrix NewMatrix(std::int64_t size, const codegen::JacobianPlan& plan, SUNContext context);

// LU factorisation: Eigen's if the matrix is dense, else KLU.
SUNLinearSolver NewSolver(N_Vector like, SUNMatrix matrix, SUNContext context);

// The same on rows that are scaled by `weights`, as those stand at each factorisation. The choice
// of pivots then does not depend on the units, and the rounding errors of large variables stay out
// of small ones. The weights must outlive the solver.
SUNLinearSolver NewScaledSolver(N_Vector weights, SUNMatrix matrix, SUNContext context);

// y += a x, on plain arrays.
void AddMultiple(double a, const double* x, double* y, std::int64_t length);

// The reciprocals of the tolerances.
void SetWeights(N_Vector y, double rtol, double atol, N_Vector weights);

struct Combination {
  std::span<const double> factors;
  std::span<const N_Vector> vectors;
};
// A vector that notes a linear combination that is assigned to it, and computes nothing. It is
// freed by N_VFreeEmpty().
N_Vector NewListener(Combination& heard, SUNContext context);

}  // namespace malkus::solve::sundials
