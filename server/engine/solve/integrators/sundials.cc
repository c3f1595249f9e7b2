#include "server/engine/solve/integrators/sundials.h"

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

// Each of these is also compiled for AVX2. A result may be one of the operands, but no other
// overlap occurs.
#define MALKUS_VECTOR_LOOP __attribute__((target_clones("arch=x86-64-v3", "default")))

[[gnu::always_inline]] inline void Fill(N_Vector z, const auto& element) {
  double* const out = NV_DATA_S(z);
  const sunindextype n = NV_LENGTH_S(z);
#pragma omp simd
  for (sunindextype i = 0; i < n; ++i) out[i] = element(i);
}

MALKUS_VECTOR_LOOP void LinearSum(double a, N_Vector x, double b, N_Vector y, N_Vector z) {
  Fill(z, [a, b, x = NV_DATA_S(x), y = NV_DATA_S(y)](auto i) { return a * x[i] + b * y[i]; });
}

MALKUS_VECTOR_LOOP void Scale(double c, N_Vector x, N_Vector z) {
  Fill(z, [c, x = NV_DATA_S(x)](auto i) { return c * x[i]; });
}

MALKUS_VECTOR_LOOP void Weigh(N_Vector y, double rtol, double atol, N_Vector weights) {
  Fill(weights, [=, y = NV_DATA_S(y)](auto i) { return 1 / (atol + rtol * std::abs(y[i])); });
}

MALKUS_VECTOR_LOOP void Accumulate(double a, const double* x, double* y, std::int64_t length) {
#pragma omp simd
  for (std::int64_t i = 0; i < length; ++i) y[i] += a * x[i];
}

// The sum is there to pass on a NaN.
MALKUS_VECTOR_LOOP double LargestWeighted(N_Vector x, N_Vector weights) {
  const double* const a = NV_DATA_S(x);
  const double* const b = NV_DATA_S(weights);
  const sunindextype n = NV_LENGTH_S(x);
  double largest = 0;
  double sum = 0;
#pragma omp simd reduction(max : largest) reduction(+ : sum)
  for (sunindextype i = 0; i < n; ++i) {
    const double size = std::abs(a[i] * b[i]);
    largest = largest > size ? largest : size;
    sum += size;
  }
  return std::isnan(sum) ? sum : largest;
}

void SetVectorOperations(_generic_N_Vector_Ops& ops) {
  ops.nvlinearsum = LinearSum;
  ops.nvconst = [](double c, N_Vector z) { std::fill_n(NV_DATA_S(z), NV_LENGTH_S(z), c); };
  ops.nvscale = Scale;
  ops.nvwrmsnorm = LargestWeighted;
  // z may be the first of the vectors.
  ops.nvlinearcombination = [](int count, double* c, N_Vector* x, N_Vector z) {
    Scale(c[0], x[0], z);
    for (int i = 1; i < count; ++i) LinearSum(1, z, c[i], x[i], z);
    return 0;
  };
  ops.nvscaleaddmulti = [](int count, double* a, N_Vector x, N_Vector* y, N_Vector* z) {
    for (int i = 0; i < count; ++i) LinearSum(a[i], x, 1, y[i], z[i]);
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

struct Scaled {
  SUNLinearSolver inner;
  Eigen::Map<Eigen::ArrayXd> weights;
  Eigen::ArrayXd scales;
};

Scaled& ScaledOf(SUNLinearSolver solver) { return *static_cast<Scaled*>(solver->content); }

// CVODE builds the matrix anew for each factorisation.
int SetUpScaled(SUNLinearSolver solver, SUNMatrix a) {
  constexpr double kLargestScale = 1e200;  // Clear of overflow.
  Scaled& self = ScaledOf(solver);
  self.scales = self.weights.min(kLargestScale);
  if (SUNMatGetID(a) == SUNMATRIX_DENSE) {
    Dense(a).array().colwise() *= self.scales;
  } else {
    for (sunindextype i = 0; i < SM_NNZ_S(a); ++i)
      SM_DATA_S(a)[i] *= self.scales[SM_INDEXVALS_S(a)[i]];
  }
  return SUNLinSolSetup(self.inner, a);
}

}  // namespace

N_Vector NewVector(std::int64_t size, SUNContext context) {
  N_Vector vector = Allocated(N_VNew_Serial(size, context));
  SetVectorOperations(*vector->ops);  // Clones inherit them.
  return vector;
}

double* Elements(N_Vector vector) { return NV_DATA_S(vector); }

void AddMultiple(double a, const double* x, double* y, std::int64_t length) {
  Accumulate(a, x, y, length);
}

void SetWeights(N_Vector y, double rtol, double atol, N_Vector weights) {
  Weigh(y, rtol, atol, weights);
}

N_Vector NewListener(Combination& heard, SUNContext context) {
  N_Vector listener = Allocated(N_VNewEmpty(context));
  listener->content = &heard;
  listener->ops->nvlinearcombination = [](int count, double* c, N_Vector* x, N_Vector self) {
    const auto size = static_cast<std::size_t>(count);
    *static_cast<Combination*>(self->content) = {{c, size}, {x, size}};
    return 0;
  };
  return listener;
}

SUNMatrix NewMatrix(std::int64_t size, const codegen::JacobianPlan& plan, SUNContext context) {
  if (!plan.dense) {
    SUNMatrix matrix =
        Allocated(SUNSparseMatrix(size, size, std::ssize(plan.rows), CSC_MAT, context));
    matrix->ops->scaleaddi = ScaleSparseAndAddIdentity;
    matrix->ops->copy = CopySparse;
    // CVODE saves the Jacobian in a clone, which would get the stock loops.
    matrix->ops->clone = [](SUNMatrix like) {
      SUNMatrix clone = SUNMatClone_Sparse(like);
      if (clone != nullptr) SUNMatCopyOps(like, clone);
      return clone;
    };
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
  // Rows are not scaled, as they are not for a dense matrix. It would add a division for each row
  // to every solve.
  SUNLinSol_KLUGetCommon(solver)->scale = -1;
  // KLU reuses its pivots, and SUNDIALS takes a zero one as fatal. Fresh pivots or a shorter step
  // will do.
  solver->ops->setup = [](SUNLinearSolver self, SUNMatrix a) {
    if (SUNLinSolSetup_KLU(self, a) == SUNLS_SUCCESS) return SUNLS_SUCCESS;
    SUNLinSol_KLUReInit(self, a, SM_NNZ_S(a), SUNKLU_REINIT_PARTIAL);
    return SUNLinSolSetup_KLU(self, a) == SUNLS_SUCCESS ? SUNLS_SUCCESS : SUNLS_LUFACT_FAIL;
  };
  return solver;
}

SUNLinearSolver NewScaledSolver(N_Vector weights, SUNMatrix matrix, SUNContext context) {
  SUNLinearSolver solver = Allocated(SUNLinSolNewEmpty(context));
  solver->content =
      new Scaled{NewSolver(weights, matrix, context), {NV_DATA_S(weights), NV_LENGTH_S(weights)}};
  solver->ops->gettype = [](SUNLinearSolver) { return SUNLINEARSOLVER_DIRECT; };
  solver->ops->initialize = [](SUNLinearSolver self) {
    return SUNLinSolInitialize(ScaledOf(self).inner);
  };
  solver->ops->setup = SetUpScaled;
  solver->ops->solve = [](SUNLinearSolver self, SUNMatrix a, N_Vector x, N_Vector b, double tol) {
    Eigen::Map<Eigen::ArrayXd>(NV_DATA_S(b), NV_LENGTH_S(b)) *= ScaledOf(self).scales;
    return SUNLinSolSolve(ScaledOf(self).inner, a, x, b, tol);
  };
  solver->ops->free = [](SUNLinearSolver self) {
    SUNLinSolFree(ScaledOf(self).inner);
    delete &ScaledOf(self);
    SUNLinSolFreeEmpty(self);
    return 0;
  };
  return solver;
}

}  // namespace malkus::solve::sundials
