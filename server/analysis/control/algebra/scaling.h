#pragma once

#include "server/analysis/control/algebra/matrix.h"

// Changes of units by powers of two, which round nothing. After them a matrix's small entries are
// small in fact, and not merely in the modeller's units.
namespace malkus::control {

double NearestPowerOfTwo(double x);

// d such that diag(d)⁻¹ a diag(d), which has the eigenvalues of a, has each row about as large as
// its column (Osborne's balancing).
Vector Balance(const Matrix& a);
// That matrix.
Matrix Rescaled(const Matrix& a, const Vector& d);

// scaled = diag(rows) a diag(columns), whose rows and columns are zero or have a largest entry near
// 1 (Ruiz's equilibration).
struct Equilibrated {
  explicit Equilibrated(Matrix a);

  Matrix scaled;
  Vector rows;
  Vector columns;
};

}  // namespace malkus::control
