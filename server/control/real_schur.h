#pragma once

#include "server/control/matrix.h"

namespace malkus::control {

// a = u t u', where u is orthogonal and t is upper triangular but for a 2 by 2 block for each pair
// of complex eigenvalues. Eigen is slow to compile this, so it has a file of its own.
struct RealSchur {
  // Throws std::runtime_error if the iteration does not converge.
  explicit RealSchur(const Matrix& a);

  Matrix u;
  Matrix t;
};

}  // namespace malkus::control
