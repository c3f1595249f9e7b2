#include "server/solve/sundials.h"

#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_klu.h>
#include <sunmatrix/sunmatrix_dense.h>
#include <sunmatrix/sunmatrix_sparse.h>

#include <Eigen/LU>
#include <cmath>
#include <new>

namespace malkus::solve::sundials {
namespace {

using Factors = Eigen::PartialPivLU<Eigen::MatrixXd>;

template <class Handle>
Handle Allocated(Handle handle) {
  if (handle == nullptr) throw std::bad_alloc();
  return handle;
}

Eigen::Map<Eigen::ArrayXd> Array(N_Vector v) { return {NV_DATA_S(v), NV_LENGTH_S(v)}; }

void SetVectorOperations(_generic_N_Vector_Ops& ops) {
  ops.nvlinearsum = [](double a, N_Vector x, double b, N_Vector y, N_Vector z) {
    Array(z) = a * Array(x) + b * Array(y);
  };
  ops.nvconst = [](double c, N_Vector z) { Array(z) = c; };
  ops.nvscale = [](double c, N_Vector x, N_Vector z) { Array(z) = c * Array(x); };
  ops.nvabs = [](N_Vector x, N_Vector z) { Array(z) = Array(x).abs(); };
  ops.nvinv = [](N_Vector x, N_Vector z) { Array(z) = Array(x).inverse(); };
  ops.nvaddconst = [](N_Vector x, double c, N_Vector z) { Array(z) = Array(x) + c; };
  ops.nvwrmsnorm = [](N_Vector x, N_Vector weights) {
    return (Array(x) * Array(weights)).abs().maxCoeff<Eigen::PropagateNaN>();
  };
  // z may be the first of the vectors.
  ops.nvlinearcombination = [](int count, double* c, N_Vector* x, N_Vector z) {
    Array(z) = c[0] * Array(x[0]);
    for (int i = 1; i < count; ++i) Array(z) += c[i] * Array(x[i]);
    return 0;
  };
  ops.nvscaleaddmulti = [](int count, double* a, N_Vector x, N_Vector* y, N_Vector* z) {
    for (int i = 0; i < count; ++i) Array(z[i]) = a[i] * Array(x) + Array(y[i]);
    return 0;
  };
}

// The pattern holds the diagonal, so c A + I needs no new entries.
int ScaleSparseAndAddIdentity(double c, SUNMatrix a) {
  for (sunindextype column = 0; column < SM_COLUMNS_S(a); ++column) {
    for (sunindextype i = SM_INDEXPTRS_S(a)[column]; i < SM_INDEXPTRS_S(a)[column + 1]; ++i) {
      SM_DATA_S(a)[i] = c * SM_DATA_S(a)[i] + (SM_INDEXVALS_S(a)[i] == column ? 1 : 0);
    }
  }
  return SUNMAT_SUCCESS;
}

int CopySparse(SUNMatrix from, SUNMatrix to) {
  std::copy_n(SM_INDEXPTRS_S(from), SM_COLUMNS_S(from) + 1, SM_INDEXPTRS_S(to));
  std::copy_n(SM_INDEXVALS_S(from), SM_NNZ_S(from), SM_INDEXVALS_S(to));
  std::copy_n(SM_DATA_S(from), SM_NNZ_S(from), SM_DATA_S(to));
  return SUNMAT_SUCCESS;
}

Eigen::Map<Eigen::MatrixXd> Dense(SUNMatrix a) {
  return {SM_DATA_D(a), SM_ROWS_D(a), SM_COLUMNS_D(a)};
}

Factors& FactorsOf(SUNLinearSolver solver) { return *static_cast<Factors*>(solver->content); }

// By columns, and with none of the set-up that Eigen's triangular solver spends on small systems.
int SolveDense(SUNLinearSolver solver, SUNMatrix /*a*/, N_Vector x, N_Vector b, double /*tol*/) {
  const Eigen::MatrixXd& lu = FactorsOf(solver).matrixLU();
  const auto& order = FactorsOf(solver).permutationP().indices();
  const Eigen::Index n = lu.rows();
  double* const y = NV_DATA_S(x);
  for (Eigen::Index i = 0; i < n; ++i) y[order[i]] = NV_DATA_S(b)[i];
  for (Eigen::Index j = 0; j < n; ++j) {
    const double known = y[j];
    for (Eigen::Index i = j + 1; i < n; ++i) y[i] -= lu(i, j) * known;
  }
  for (Eigen::Index j = n - 1; j >= 0; --j) {
    const double known = y[j] /= lu(j, j);
    for (Eigen::Index i = 0; i < j; ++i) y[i] -= lu(i, j) * known;
  }
  return SUNLS_SUCCESS;
}

SUNLinearSolver NewDenseSolver(SUNContext context) {
  SUNLinearSolver solver = Allocated(SUNLinSolNewEmpty(context));
  solver->content = new Factors;
  solver->ops->gettype = [](SUNLinearSolver) { return SUNLINEARSOLVER_DIRECT; };
  solver->ops->setup = [](SUNLinearSolver self, SUNMatrix a) {
    const auto pivots = FactorsOf(self).compute(Dense(a)).matrixLU().diagonal().array();
    return (pivots.abs() > 0).all() ? SUNLS_SUCCESS : SUNLS_LUFACT_FAIL;
  };
  solver->ops->solve = SolveDense;
  solver->ops->free = [](SUNLinearSolver self) {
    delete &FactorsOf(self);
    SUNLinSolFreeEmpty(self);
    return 0;
  };
  return solver;
}

}  // namespace

N_Vector NewVector(std::int64_t size, SUNContext context) {
  N_Vector vector = Allocated(N_VNew_Serial(size, context));
  SetVectorOperations(*vector->ops);  // Clones inherit them.
  return vector;
}

double* Elements(N_Vector vector) { return NV_DATA_S(vector); }

SUNMatrix NewMatrix(std::int64_t size, const codegen::JacobianPlan& plan, SUNContext context) {
  if (!plan.dense) {
    SUNMatrix matrix =
        Allocated(SUNSparseMatrix(size, size, std::ssize(plan.rows), CSC_MAT, context));
    matrix->ops->scaleaddi = ScaleSparseAndAddIdentity;
    matrix->ops->copy = CopySparse;
    matrix->ops->zero = [](SUNMatrix) { return 0; };  // Every entry is written afterwards.
    return matrix;
  }
  SUNMatrix matrix = Allocated(SUNDenseMatrix(size, size, context));
  matrix->ops->scaleaddi = [](double c, SUNMatrix a) {
    Dense(a) *= c;
    Dense(a).diagonal().array() += 1;
    return 0;
  };
  matrix->ops->copy = [](SUNMatrix from, SUNMatrix to) {
    Dense(to) = Dense(from);
    return 0;
  };
  matrix->ops->zero = [](SUNMatrix) { return 0; };
  return matrix;
}

SUNLinearSolver NewSolver(N_Vector like, SUNMatrix matrix, SUNContext context) {
  if (SUNMatGetID(matrix) == SUNMATRIX_DENSE) return NewDenseSolver(context);
  SUNLinearSolver solver = Allocated(SUNLinSol_KLU(like, matrix, context));
  // AMD, in place of COLAMD, keeps a full row and column from filling the factors.
  SUNLinSol_KLUSetOrdering(solver, 0);
  // KLU reuses its pivots, and SUNDIALS takes a zero one as fatal. Fresh pivots or a shorter step
  // will do.
  solver->ops->setup = [](SUNLinearSolver self, SUNMatrix a) {
    if (SUNLinSolSetup_KLU(self, a) == SUNLS_SUCCESS) return SUNLS_SUCCESS;
    SUNLinSol_KLUReInit(self, a, SM_NNZ_S(a), SUNKLU_REINIT_PARTIAL);
    return SUNLinSolSetup_KLU(self, a) == SUNLS_SUCCESS ? SUNLS_SUCCESS : SUNLS_LUFACT_FAIL;
  };
  return solver;
}

}  // namespace malkus::solve::sundials
