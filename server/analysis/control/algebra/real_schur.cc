#include "server/analysis/control/algebra/real_schur.h"

#include <Eigen/Eigenvalues>
#include <cmath>
#include <stdexcept>

#include "server/base/poll.h"

namespace malkus::control {
namespace {

// Eigen's iteration cannot poll, so it is stopped and resumed. That is safe only before the tenth
// sweep on one eigenvalue, when it starts to keep a shift outside the matrix.
constexpr Index kSweepsAtOnce = 8;
// Convergence is quadratic, and takes about two sweeps for each eigenvalue.
constexpr int kMostIdleTurns = 8;
constexpr int kAttempts = 4;

// Turns t to the basis in which x lies along the axis `first`, and gathers the change in u.
void Reflect(Vector x, Index first, Matrix& t, Matrix& u) {
  base::Poll();
  const double largest = x.cwiseAbs().maxCoeff();
  if (largest == 0) return;
  x /= largest;  // Or its squares could underflow.
  double tau = 0;
  double beta = 0;
  x.makeHouseholderInPlace(tau, beta);
  const Index size = t.rows() - first;
  Vector work(t.rows());
  t.bottomRows(size).applyHouseholderOnTheLeft(x.tail(size - 1), tau, work.data());
  t.rightCols(size).applyHouseholderOnTheRight(x.tail(size - 1), tau, work.data());
  u.rightCols(size).applyHouseholderOnTheRight(x.tail(size - 1), tau, work.data());
}

// False if the iteration stalls. With `in_one_go` it cannot poll, but has its remedies for a stall.
bool Triangulate(Matrix& t, Matrix& u, bool in_one_go) {
  for (Index k = 1; k + 1 < t.rows(); ++k) {
    Reflect(t.col(k - 1).tail(t.rows() - k), k, t, u);
    t.col(k - 1).tail(t.rows() - k - 1).setZero();
  }
  Eigen::RealSchur<Matrix> schur;
  if (!in_one_go) schur.setMaxIterations(kSweepsAtOnce);
  const auto splits = [&] { return (t.diagonal(-1).array() == 0).count(); };
  for (int idle = 0; idle < kMostIdleTurns;) {
    base::Poll();
    const Index before = splits();
    t = schur.computeFromHessenberg(t, u, u.rows() > 0).matrixT();
    if (u.rows() > 0) u = schur.matrixU();
    if (schur.info() == Eigen::Success || in_one_go) break;
    idle = splits() > before ? 0 : idle + 1;
  }
  return schur.info() == Eigen::Success;
}

}  // namespace

RealSchur::RealSchur(const Matrix& a, bool with_u) {
  const Index n = a.rows();
  if (n == 0) return;
  // The iteration takes the largest entry to be near 1. A power of two rounds nothing.
  int exponent = 0;
  std::frexp(a.cwiseAbs().maxCoeff(), &exponent);
  // The shifts can cycle for ever on a symmetric spectrum, as that of a Hamiltonian matrix is. A
  // change of basis with no structure breaks the cycle.
  for (int attempt = 0; attempt < kAttempts && a.allFinite(); ++attempt) {
    t = a.unaryExpr([=](double x) { return std::ldexp(x, -exponent); });
    u = Matrix::Identity(with_u ? n : 0, n);
    if (attempt > 0)
      Reflect((Vector::LinSpaced(n, 0, n - 1.0).array().square() + attempt).sin(), 0, t, u);
    if (!Triangulate(t, u, /*in_one_go=*/attempt >= kAttempts / 2)) continue;
    t = t.unaryExpr([=](double x) { return std::ldexp(x, exponent); });
    return;
  }
  throw std::runtime_error("the search for eigenvalues did not converge");
}

}  // namespace malkus::control
