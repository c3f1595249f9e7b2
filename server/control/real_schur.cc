#include "server/control/real_schur.h"

#include <Eigen/Householder>
#include <Eigen/Jacobi>
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "server/runtime/poll.h"

namespace malkus::control {
namespace {

// Convergence is quadratic, and takes about two sweeps for each eigenvalue.
constexpr Index kMostSweepsPerRow = 40;
constexpr int kSweepsOfAStall = 10;

// Turns t by orthogonal changes of basis, and gathers them in u.
class SchurIteration {
 public:
  SchurIteration(Matrix& t, Matrix& u) : t_(t), u_(u), n_(t.rows()), work_(n_) {}

  // Reflects the axes from `first` on, so that x comes to lie along the first of them. The rows
  // are zero before `first_column`, and the columns from `end_row` on.
  template <class Direction>
  void Reflect(Direction x, Index first, Index first_column, Index end_row) {
    const Index size = x.size();
    const double largest = x.cwiseAbs().maxCoeff();
    if (largest == 0) return;
    x /= largest;  // Or its squares could underflow.
    double tau = 0;
    double beta = 0;
    x.makeHouseholderInPlace(tau, beta);
    x[0] = 1;
    for (Index j = first_column; j < n_; ++j) {
      Eigen::Map<Direction> column(&t_(first, j), size);
      column -= (tau * x.dot(column)) * x;
    }
    const auto reflect_columns = [&](Matrix& m, Index rows) {
      auto along = work_.head(rows).setZero();
      for (Index j = 0; j < size; ++j) along += x[j] * m.col(first + j).head(rows);
      for (Index j = 0; j < size; ++j) m.col(first + j).head(rows) -= (tau * x[j]) * along;
    };
    reflect_columns(t_, end_row);
    reflect_columns(u_, u_.rows());
  }

  bool Run() {
    for (Index k = 1; k + 1 < n_; ++k) {
      runtime::Poll();
      Reflect(Vector(t_.col(k - 1).tail(n_ - k)), k, k - 1, n_);
      t_.col(k - 1).tail(n_ - k - 1).setZero();
    }
    Index sweeps_left = kMostSweepsPerRow * n_;
    for (Index high = n_ - 1, sweeps = 0; high > 0 && sweeps_left > 0;) {
      runtime::Poll();
      const Index low = Deflate(high);
      if (low + 1 < high) {
        Sweep(low, high, ++sweeps % kSweepsOfAStall == 0);
        --sweeps_left;
        continue;
      }
      if (low < high) SplitIfReal(low);
      high = low - 1;
      sweeps = 0;
    }
    return sweeps_left > 0;
  }

 private:
  // The first row of the block that ends at `high`, once a coupling within rounding is dropped.
  Index Deflate(Index high) {
    Index low = high;
    for (; low > 0; --low) {
      const double beside = std::abs(t_(low - 1, low - 1)) + std::abs(t_(low, low));
      if (std::abs(t_(low, low - 1)) <= kEpsilon * std::max(beside, kEpsilon)) break;
    }
    if (low > 0) t_(low, low - 1) = 0;
    return low;
  }

  // One step with the two eigenvalues of [a b; c d], the block's last corner, as shifts.
  void Sweep(Index low, Index high, bool stalled) {
    double a = t_(high - 1, high - 1);
    double d = t_(high, high);
    double bc = t_(high - 1, high) * t_(high, high - 1);
    if (stalled) {  // Wilkinson's exceptional shifts.
      const double w = std::abs(t_(high, high - 1)) + std::abs(t_(high - 1, high - 2));
      a = d += 0.75 * w;
      bc = -0.4375 * w * w;
    }
    // The first column of (t - shift)(t - shift), in differences, which keep a cluster's digits.
    a -= t_(low, low);
    d -= t_(low, low);
    Eigen::Vector3d x((a * d - bc) / t_(low + 1, low) + t_(low, low + 1),
                      t_(low + 1, low + 1) - t_(low, low) - a - d, t_(low + 2, low + 1));
    // Each reflection pushes the bulge below the subdiagonal one row down.
    for (Index k = low; k + 1 < high; ++k) {
      if (k > low) x = t_.col(k - 1).segment<3>(k);
      Reflect(x, k, std::max(k - 1, low), std::min(k + 3, high) + 1);
      if (k > low) t_(k + 1, k - 1) = t_(k + 2, k - 1) = 0;
    }
    Reflect(Eigen::Vector2d(t_(high - 1, high - 2), t_(high, high - 2)), high - 1, high - 2,
            high + 1);
    t_(high, high - 2) = 0;
  }

  // Makes the 2 by 2 block at i triangular, by turning an eigenvector onto its first axis.
  void SplitIfReal(Index i) {
    const double half_gap = (t_(i, i) - t_(i + 1, i + 1)) / 2;
    const double discriminant = half_gap * half_gap + t_(i, i + 1) * t_(i + 1, i);
    if (discriminant < 0) return;
    const double first = half_gap + std::copysign(std::sqrt(discriminant), half_gap);
    // Unlike a reflection, a rotation keeps the digits of a component that is tiny.
    Eigen::JacobiRotation<double> turn;
    turn.makeGivens(first, t_(i + 1, i));
    t_.rightCols(n_ - i).applyOnTheLeft(i, i + 1, turn.adjoint());
    t_.topRows(i + 2).applyOnTheRight(i, i + 1, turn);
    if (u_.rows() > 0) u_.applyOnTheRight(i, i + 1, turn);
    t_(i + 1, i) = 0;
  }

  Matrix& t_;
  Matrix& u_;
  const Index n_;
  Vector work_;
};

}  // namespace

RealSchur::RealSchur(const Matrix& a, bool with_u) {
  const Index n = a.rows();
  // The iteration takes the largest entry to be near 1. A power of two rounds nothing.
  int exponent = 0;
  if (n > 0) std::frexp(a.cwiseAbs().maxCoeff(), &exponent);
  // The shifts can cycle for ever on a symmetric spectrum, as that of a Hamiltonian matrix is. A
  // change of basis with no structure breaks the cycle.
  for (int attempt = 0; attempt < 4 && a.allFinite(); ++attempt) {
    t = a.unaryExpr([=](double x) { return std::ldexp(x, -exponent); });
    u = Matrix::Identity(with_u ? n : 0, n);
    SchurIteration iteration(t, u);
    if (attempt > 0) {
      Vector v(n);
      for (Index i = 0; i < n; ++i) v[i] = std::sin(static_cast<double>(attempt + i * i));
      iteration.Reflect(v, 0, 0, n);
    }
    if (!iteration.Run()) continue;
    t = t.unaryExpr([=](double x) { return std::ldexp(x, exponent); });
    return;
  }
  throw std::runtime_error("the search for eigenvalues did not converge");
}

}  // namespace malkus::control
