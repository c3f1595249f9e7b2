#pragma once

#include <complex>
#include <functional>
#include <vector>

#include "server/analysis/control/algebra/matrix.h"

namespace malkus::control {

using Complex = std::complex<double>;
using ComplexMatrix = Eigen::MatrixXcd;

// By falling real part, and then by falling imaginary part. Pairs are exact conjugates.
std::vector<Complex> Eigenvalues(const Matrix& a);

// The rate at which the slowest mode decays, or 0 if it does not by more than rounding. With a
// period, `a` is a map. Each block of states that drive one another is taken alone, so that a fast
// mode's rounding does not hide a slow one elsewhere.
double DecayByBlocks(const Matrix& a, double period);

// a = u t u*, where u is unitary and t is upper triangular, with the eigenvalues on its diagonal.
struct Schur {
  explicit Schur(const Matrix& a);

  // Moves the chosen eigenvalues to the top, and returns their number. As many columns of u then
  // span their invariant subspace.
  Index MoveToTop(const std::function<bool(Complex)>& chosen);
  // Exchanges the eigenvalues i and i + 1.
  void Swap(Index i);

  ComplexMatrix u;
  ComplexMatrix t;

 private:
  void Triangulate(Index i, Complex first, Complex second);
};

// The x with a'x + x a + c = 0, for a symmetric c and a stable a (Bartels and Stewart).
Matrix SolveLyapunov(const Matrix& a, const Matrix& c);

}  // namespace malkus::control
