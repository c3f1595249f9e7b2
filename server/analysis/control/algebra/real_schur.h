#pragma once

#include "server/analysis/control/algebra/matrix.h"

namespace malkus::control {

// a = u t u', where u is orthogonal and t is upper triangular but for a 2 by 2 block for each pair
// of complex eigenvalues. It is Eigen's QR iteration, taken in short turns so that it can poll.
struct RealSchur {
  // Throws std::runtime_error if the iteration does not converge. Without u, which then has no
  // rows, it takes about half the time.
  explicit RealSchur(const Matrix& a, bool with_u = true);

  Matrix u;
  Matrix t;
};

}  // namespace malkus::control
