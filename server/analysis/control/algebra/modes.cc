#include "server/analysis/control/algebra/modes.h"

#include <vector>

#include "server/analysis/control/algebra/pivoted_qr.h"
#include "server/analysis/control/algebra/product.h"
#include "server/base/poll.h"

namespace malkus::control {
namespace {

// Relative to the matrix. Rounding scatters a triple eigenvalue by up to the cube root of ε.
constexpr double kScatter = 1e-5;

// An orthonormal basis of the span of b, a b, a² b, ….
ComplexMatrix ReachableBasis(const ComplexMatrix& a, const ComplexMatrix& b, double least_of_a,
                             double least_of_b) {
  std::vector<Eigen::VectorXcd> basis;
  const auto extend = [&](Eigen::VectorXcd v, double least) {
    base::Poll();
    // Gram-Schmidt needs a second pass to stay orthogonal.
    for (int pass = 0; pass < 2; ++pass) {
      for (const Eigen::VectorXcd& each : basis) v -= each.dot(v) * each;
    }
    if (v.norm() > least && std::ssize(basis) < a.rows()) basis.emplace_back(v / v.norm());
  };
  for (Index j = 0; j < b.cols(); ++j) extend(b.col(j), least_of_b);
  for (std::size_t done = 0; done < basis.size(); ++done)
    extend(a.lazyProduct(basis[done]), least_of_a);
  ComplexMatrix columns(a.rows(), std::ssize(basis));
  for (Index j = 0; j < columns.cols(); ++j) columns.col(j) = basis[j];
  return columns;
}

}  // namespace

std::optional<Mode> UnreachableMode(const Matrix& a, const Matrix& b, double tolerance,
                                    const std::function<bool(Complex, double margin)>& matters) {
  const double size = a.stableNorm();
  Schur schur(a);
  const Index count =
      a.rows() - schur.MoveToTop([&](Complex value) { return !matters(value, kScatter * size); });
  if (count == 0) return std::nullopt;

  // The coordinates along the last Schur vectors form a system of their own.
  const ComplexMatrix axes = schur.u.rightCols(count);
  const ComplexMatrix along = axes.adjoint();
  ComplexMatrix pushes = b.cast<Complex>();
  for (Index j = 0; j < b.cols(); ++j) {
    if (const double length = b.col(j).stableNorm(); length > 0) pushes.col(j) /= length;
  }
  const ComplexMatrix reachable = ReachableBasis(
      schur.t.bottomRightCorner(count, count), Product(along, pushes), tolerance * size, tolerance);
  if (reachable.cols() == count) return std::nullopt;

  // The projector onto the rest is real, since modes come in conjugate pairs.
  const ComplexMatrix reached = Product(axes, reachable);
  ComplexMatrix projector = Product(axes, along);
  projector -= Product(reached, ComplexMatrix(reached.adjoint()));
  const Matrix rest =
      PivotedQr(projector.real(), tolerance).Basis().leftCols(count - reachable.cols());
  Schur stuck(Product(Matrix(rest.transpose()), Product(a, rest)));
  const Index last = rest.cols() - 1;
  std::optional<Index> worst;
  for (Index i = 0; i <= last; ++i) {
    if (!matters(stuck.t(i, i), tolerance / 100 * size)) continue;
    if (!worst || stuck.t(i, i).real() > stuck.t(*worst, *worst).real()) worst = i;
  }
  if (!worst) return std::nullopt;
  for (Index i = *worst; i < last; ++i) stuck.Swap(i);
  const auto unless_noise = [&](double x) { return std::abs(x) > tolerance / 100 * size ? x : 0; };
  const Complex value = stuck.t(last, last);
  return Mode{{unless_noise(value.real()), unless_noise(value.imag())},
              rest.cast<Complex>().lazyProduct(stuck.u.col(last)).cwiseAbs()};
}

}  // namespace malkus::control
