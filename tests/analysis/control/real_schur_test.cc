#include "server/analysis/control/algebra/real_schur.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "server/base/account.h"

namespace malkus::control {
namespace {

// The definition, to a small multiple of the rounding that n reflections gather.
void ExpectSchurForm(const Matrix& a) {
  const RealSchur schur(a);
  const Matrix& t = schur.t;
  const Index n = a.rows();
  const double size = a.cwiseAbs().maxCoeff();
  const double rounding = 50 * static_cast<double>(n) * kEpsilon;
  const Matrix& u = schur.u;
  ASSERT_TRUE(u.allFinite() && t.allFinite()) << a;  // maxCoeff() may pass over a NaN.
  ASSERT_LE((u.transpose().lazyProduct(u) - Matrix::Identity(n, n)).cwiseAbs().maxCoeff(),
            rounding);
  ASSERT_LE((a.lazyProduct(u) - u.lazyProduct(t)).cwiseAbs().maxCoeff(), rounding * size) << a;
  for (Index i = 0; i + 1 < n; ++i) {
    ASSERT_TRUE(t.col(i).tail(n - i - 2).isZero(0));
    if (t(i + 1, i) == 0) continue;
    const double half_gap = (t(i, i) - t(i + 1, i + 1)) / 2 / size;
    ASSERT_LE(half_gap * half_gap + (t(i, i + 1) / size) * (t(i + 1, i) / size), 0) << a;
    ASSERT_TRUE(i + 2 == n || t(i + 2, i + 1) == 0);
  }
  ASSERT_TRUE(RealSchur(a, /*with_u=*/false).t == t);
}

Matrix Drawn(Index n, const auto& draw) {
  Matrix a(n, n);
  std::generate_n(a.data(), a.size(), draw);
  return a;
}

TEST(RealSchurTest, DenseSparseGradedAndHamiltonianMatrices) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  const auto any = [&] { return normal(random); };
  // Mostly 0, and otherwise 1 or -1, which makes repeated and defective eigenvalues common.
  const auto sparse = [&] { return std::trunc(0.8 * any()); };
  for (Index round = 0; round < 300; ++round) {
    const Index n = 1 + round % 10;
    ExpectSchurForm(Drawn(n, any) * std::pow(10.0, 2 * round - 300));
    ExpectSchurForm(Drawn(n, sparse));
    ExpectSchurForm(Drawn(n, [&] { return sparse() * std::pow(10.0, 8 * any()); }));
    const Matrix a = Drawn(n, sparse);
    Matrix hamiltonian = Matrix::Zero(2 * n, 2 * n);
    hamiltonian.topLeftCorner(n, n) = a;
    hamiltonian.bottomRightCorner(n, n) = -a.transpose();
    hamiltonian(0, n) = -1;
    hamiltonian.bottomLeftCorner(n, n).diagonal().setConstant(round % 3 == 0 ? -1e-12 : -1);
    ExpectSchurForm(hamiltonian);
  }
}

TEST(RealSchurTest, ACycleOnWhichPlainShiftsStandStill) {
  for (const Index n : {2, 3, 4, 7, 40}) {
    Matrix cycle = Matrix::Zero(n, n);
    for (Index i = 0; i < n; ++i) cycle((i + 1) % n, i) = 1;
    ExpectSchurForm(cycle);
  }
}

TEST(RealSchurTest, StopsForACancelledRequest) {
  base::MemoryBudget budget(1 << 30);
  base::Account account(budget);
  account.Cancel();
  const base::WorkingFor working(&account);
  EXPECT_THROW(RealSchur(Matrix::Ones(5, 5)), base::Interrupted);
}

}  // namespace
}  // namespace malkus::control
