#pragma once

#include <sundials/sundials_linearsolver.h>
#include <sundials/sundials_matrix.h>
#include <sundials/sundials_nvector.h>

#include <cstdint>
#include <memory>
#include <type_traits>

#include "server/engine/solve/integrators/newton_matrix.h"

namespace malkus::solve {

// The objects of SUNDIALS, version 6 or 7, that one run of CVODE needs. They print nothing.
struct Sundials {
  template <class Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

  Sundials(std::int64_t size, NewtonMatrix& newton);

  Owned<SUNContext> context;
  // Their weighted norm is the largest element, not the root mean square, so that the tolerance
  // holds for each variable however many there are.
  Owned<N_Vector> y;
  Owned<N_Vector> derivative;
  // The matrix stands for `newton`, which the caller forms, and which the solver then factorises.
  Owned<SUNMatrix> matrix;
  Owned<SUNLinearSolver> solver;
  Owned<void*> cvode;  // For the BDF method. It has yet to be initialised.
};

}  // namespace malkus::solve
