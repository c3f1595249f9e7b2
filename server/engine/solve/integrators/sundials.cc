#include "server/engine/solve/integrators/sundials.h"

#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>

#include <algorithm>
#include <cmath>
#include <new>

namespace malkus::solve {
namespace {

template <class Handle>
Handle Allocated(Handle handle) {
  if (handle == nullptr) throw std::bad_alloc();
  return handle;
}

// Debian compiles SUNDIALS with no optimisation, so these replace the loops that CVODE spends its
// time in. Each is also compiled for AVX2. A result may be one of the operands, but no other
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

// A serial vector with those loops, or null.
N_Vector NewVector(sunindextype size, SUNContext context) {
  N_Vector vector = N_VNew_Serial(size, context);
  if (vector == nullptr) return nullptr;
  auto& ops = *vector->ops;
  ops.nvclone = [](N_Vector like) { return NewVector(NV_LENGTH_S(like), like->sunctx); };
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
  return vector;
}

SUNContext NewContext() {
  SUNContext context = nullptr;
#if SUNDIALS_VERSION_MAJOR >= 7
  if (SUNContext_Create(SUN_COMM_NULL, &context) != 0) throw std::bad_alloc();
  SUNContext_ClearErrHandlers(context);
#else
  if (SUNContext_Create(nullptr, &context) != 0) throw std::bad_alloc();
#endif
  return context;
}

}  // namespace

Sundials::Sundials(std::int64_t size, NewtonMatrix& newton)
    : context(NewContext(), [](SUNContext each) { SUNContext_Free(&each); }),
      y(Allocated(NewVector(static_cast<sunindextype>(size), context.get())), N_VDestroy),
      derivative(Allocated(N_VClone(y.get())), N_VDestroy),
      matrix(Allocated(SUNMatNewEmpty(context.get())), SUNMatFreeEmpty),
      solver(Allocated(SUNLinSolNewEmpty(context.get())), SUNLinSolFreeEmpty),
      cvode(Allocated(CVodeCreate(CV_BDF, context.get())), [](void* each) { CVodeFree(&each); }) {
#if SUNDIALS_VERSION_MAJOR < 7
  CVodeSetErrFile(cvode.get(), nullptr);
#endif
  matrix->content = &newton;
  matrix->ops->getid = [](SUNMatrix) { return SUNMATRIX_CUSTOM; };
  solver->ops->gettype = [](SUNLinearSolver) { return SUNLINEARSOLVER_DIRECT; };
  solver->ops->setup = [](SUNLinearSolver, SUNMatrix a) {
    return static_cast<NewtonMatrix*>(a->content)->Factorise() ? 0 : SUNLS_LUFACT_FAIL;
  };
  solver->ops->solve = [](SUNLinearSolver, SUNMatrix a, N_Vector x, N_Vector b, double /*tol*/) {
    static_cast<NewtonMatrix*>(a->content)->Solve(NV_DATA_S(b), NV_DATA_S(x));
    return 0;
  };
}

}  // namespace malkus::solve
