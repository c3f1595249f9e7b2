#include "server/analysis/control/algebra/riccati.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <utility>

#include "server/analysis/control/algebra/pivoted_qr.h"
#include "server/analysis/control/algebra/product.h"
#include "server/analysis/control/algebra/scaling.h"
#include "server/analysis/control/algebra/spectrum.h"

namespace malkus::control {
namespace {

using Precise = Eigen::Matrix<long double, Eigen::Dynamic, Eigen::Dynamic>;

// Far from the solution a correction only halves the error.
constexpr int kMostCorrections = 100;

Precise Extended(const Matrix& a) { return a.cast<long double>(); }

// a'b.
Precise Inner(const Precise& a, const Precise& b) { return Product(Precise(a.transpose()), b); }

// r⁻¹x, for a positive definite r.
Precise Divided(const Precise& r, const Precise& x) {
  const Eigen::LDLT<Precise> factors(r);
  return ByColumns(r.rows(), x, [&](const Precise& some) { return Precise(factors.solve(some)); });
}

// r⁻¹b'.
Precise WeightedInputs(const LqrProblem& problem) {
  return Divided(Extended(problem.r), Extended(problem.b).transpose());
}

// b r⁻¹b'.
Matrix Authority(const LqrProblem& problem) {
  return Inner(Extended(problem.b).transpose(), WeightedInputs(problem)).cast<double>();
}

Matrix Hamiltonian(const Matrix& a, const Matrix& authority, const Matrix& q) {
  Matrix h(2 * a.rows(), 2 * a.rows());
  h << a, -authority, -q, -a.transpose();
  return h;
}

// For a sampled problem, the Cayley transform (l + m)⁻¹(l - m) of its pencil l - z m. That keeps
// the eigenvectors, and takes the unit disc to the left half plane.
Matrix HamiltonianOf(const LqrProblem& problem, const Matrix& authority, const Matrix& q) {
  if (!problem.is_sampled) return Hamiltonian(problem.a, authority, q);
  const Matrix one = Matrix::Identity(q.rows(), q.rows());
  Matrix sum(2 * q.rows(), 2 * q.rows());
  sum << problem.a + one, authority, -q, one + problem.a.transpose();
  return PivotedQr(sum, 0).Solve(Hamiltonian(problem.a - one, authority, q));
}

// The x with f'x f - x + c = 0, through the same transform of f.
Matrix SolveStein(const Matrix& f, const Matrix& c) {
  const Matrix one = Matrix::Identity(f.rows(), f.rows());
  const Matrix inverse = PivotedQr(f + one, 0).Solve(one);
  return SolveLyapunov(one - 2 * inverse,
                       2 * Product(Matrix(inverse.transpose()), Product(c, inverse)));
}

// The columns of [1; p] span the Hamiltonian matrix's stable subspace.
std::optional<Matrix> SchurSolution(const Matrix& hamiltonian) {
  if (!hamiltonian.allFinite()) return std::nullopt;
  const Index n = hamiltonian.rows() / 2;
  Schur schur(hamiltonian);
  if (schur.MoveToTop([](Complex value) { return value.real() < 0; }) != n) return std::nullopt;
  Matrix basis(2 * n, 2 * n);
  basis << schur.u.leftCols(n).real().transpose(), schur.u.leftCols(n).imag().transpose();
  const Matrix p = PivotedQr(basis.leftCols(n), 0).Solve(basis.rightCols(n));
  return Matrix((p + p.transpose()) / 2);
}

std::optional<Regulator> Corrected(const LqrProblem& problem, const std::optional<Matrix>& start) {
  if (!start) return std::nullopt;
  const Precise a = Extended(problem.a);
  const Precise b = Extended(problem.b);
  const Precise weighted = WeightedInputs(problem).transpose();
  Precise p = Extended(*start);
  std::optional<Regulator> best;
  Matrix previous;
  for (int round = 0; round < kMostCorrections; ++round) {
    const Precise pull = problem.is_sampled ? Inner(b, Inner(p, a)) : Inner(b, p);
    const Precise gain = problem.is_sampled
                             ? Divided(Extended(problem.r) + Inner(b, Inner(p, b)), pull)
                             : Inner(weighted, p);
    Regulator now = {gain.cast<double>(), p.cast<double>()};
    const Matrix loop = problem.a - problem.b * now.gain;
    if (!loop.allFinite() || !(problem.Growth(loop) < 0)) break;
    if (round > 0) {
      const double change = (now.gain - previous).cwiseAbs().maxCoeff();
      now.error = change == 0 ? 0 : change / previous.cwiseAbs().maxCoeff();
      // Corrections that are small, and have stopped shrinking, are rounding.
      if (best && now.error >= best->error && now.error < 1e-4) break;
      if (!best || now.error < best->error) best = now;
      if (now.error <= 4 * kEpsilon) break;
    }
    const Precise drift = Inner(a, p);
    const Precise unforced = problem.is_sampled ? Precise(Inner(drift.transpose(), a) - p)
                                                : Precise(drift + drift.transpose());
    const Matrix residual = (unforced - Inner(pull, gain) + Extended(problem.q)).cast<double>();
    p += Extended(problem.is_sampled ? SolveStein(loop, residual) : SolveLyapunov(loop, residual));
    previous = std::move(now.gain);
  }
  return best;
}

}  // namespace

double LqrProblem::Growth(const Matrix& loop) const {
  double growth = -HUGE_VAL;
  for (const Complex value : Eigenvalues(loop)) growth = std::max(growth, Growth(value));
  return growth;
}

// A change of units scales the two halves of the Hamiltonian matrix inversely.
Vector LqrProblem::BalancedUnits() const {
  const Vector both = Balance(Hamiltonian(a, Authority(*this), q));
  Vector d(a.rows());
  for (Index i = 0; i < d.size(); ++i)
    d[i] = NearestPowerOfTwo(std::sqrt(both[i] / both[d.size() + i]));
  return d;
}

LqrProblem LqrProblem::InUnits(const Vector& d) const {
  return {Rescaled(a, d), d.cwiseInverse().asDiagonal() * b, d.asDiagonal() * q * d.asDiagonal(), r,
          is_sampled};
}

std::optional<Regulator> SolveRiccati(const LqrProblem& problem) {
  const Index n = problem.a.rows();
  // A stable system whose state costs nothing is best left alone.
  if (problem.q.isZero(0) && problem.Growth(problem.a) < 0)
    return Regulator{Matrix::Zero(problem.b.cols(), n), Matrix::Zero(n, n)};
  const Matrix authority = Authority(problem);
  if (auto regulator =
          Corrected(problem, SchurSolution(HamiltonianOf(problem, authority, problem.q))))
    return regulator;
  // Eigenvalues close to the imaginary axis were sorted wrongly. Newton's method converges from any
  // stabilising gain, such as that for weights which match the system's own speed.
  const double weight = problem.a.squaredNorm() / authority.stableNorm();
  return Corrected(
      problem, SchurSolution(HamiltonianOf(problem, authority, weight * Matrix::Identity(n, n))));
}

}  // namespace malkus::control
