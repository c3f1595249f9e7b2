#include "server/analysis/control/algebra/spectrum.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/analysis/control/algebra/product.h"
#include "server/analysis/control/algebra/real_schur.h"
#include "server/analysis/control/algebra/scaling.h"
#include "server/base/poll.h"

namespace malkus::control {
namespace {

bool StartsPair(const Matrix& t, Index i) { return i + 1 < t.rows() && t(i + 1, i) != 0; }

// The upper of the two eigenvalues of the block at i.
Complex EigenvalueOfPair(const Matrix& t, Index i) {
  const double half_gap = (t(i, i) - t(i + 1, i + 1)) / 2;
  const double size = std::max({std::abs(half_gap), std::abs(t(i, i + 1)), std::abs(t(i + 1, i))});
  const double square = std::pow(half_gap / size, 2) + (t(i, i + 1) / size) * (t(i + 1, i) / size);
  return {t(i + 1, i + 1) + half_gap, size * std::sqrt(std::abs(square))};
}

// The states that `first` drives, or that drive it, by way of those that are `open`.
std::vector<bool> Linked(const Matrix& a, Index first, bool driven, const std::vector<bool>& open) {
  std::vector<bool> linked(a.rows());
  linked[first] = true;
  for (std::vector<Index> pending = {first}; !pending.empty();) {
    base::Poll();
    const Index j = pending.back();
    pending.pop_back();
    for (Index i = 0; i < a.rows(); ++i) {
      if (linked[i] || !open[i] || (driven ? a(i, j) : a(j, i)) == 0) continue;
      linked[i] = true;
      pending.push_back(i);
    }
  }
  return linked;
}

}  // namespace

std::vector<Complex> Eigenvalues(const Matrix& a) {
  const Matrix t = RealSchur(Rescaled(a, Balance(a)), /*with_u=*/false).t;
  std::vector<Complex> values;
  for (Index i = 0; i < t.rows(); i = std::ssize(values)) {
    values.push_back(StartsPair(t, i) ? EigenvalueOfPair(t, i) : t(i, i));
    if (StartsPair(t, i)) values.push_back(std::conj(values.back()));
  }
  std::ranges::sort(values, std::greater(),
                    [](Complex value) { return std::pair(value.real(), value.imag()); });
  return values;
}

double DecayByBlocks(const Matrix& a, double period) {
  // A slope that should be 0, as that of sin() at its top, is left with the rounding of 1.
  const double least_size = std::min(a.cwiseAbs().maxCoeff(), 1.0);
  double decay = HUGE_VAL;
  std::vector<bool> open(a.rows(), true);
  for (Index first = 0; first < a.rows(); ++first) {
    if (!open[first]) continue;
    const std::vector<bool> in_block = Linked(a, first, false, Linked(a, first, true, open));
    std::vector<Index> block;
    for (Index i = first; i < a.rows(); ++i) {
      if (!in_block[i]) continue;
      block.push_back(i);
      open[i] = false;
    }
    const std::vector<Complex> values = Eigenvalues(a(block, block));
    double largest = 0;
    for (const Complex value : values) largest = std::max(largest, std::abs(value));
    const double rate = period > 0 ? -std::log(std::max(largest, 0.5)) / period : -values[0].real();
    // A map of several states gathers rounding in each squaring of its exponential.
    const double margin = period > 0 ? (block.size() == 1 ? 1e-13 : 1e-9) / period
                                     : 1e-13 * std::max(largest, least_size);
    if (rate <= margin) return 0;
    decay = std::min(decay, rate);
  }
  return decay;
}

Schur::Schur(const Matrix& a) {
  const RealSchur real(a);
  u = real.u.cast<Complex>();
  t = real.t.cast<Complex>();
  for (Index i = 0; i < t.rows(); ++i) {
    base::Poll();
    if (!StartsPair(real.t, i)) continue;
    Triangulate(i, EigenvalueOfPair(real.t, i) - t(i + 1, i + 1), t(i + 1, i));
  }
}

Index Schur::MoveToTop(const std::function<bool(Complex)>& chosen) {
  Index count = 0;
  for (Index i = 0; i < t.rows(); ++i) {
    base::Poll();
    if (!chosen(t(i, i))) continue;
    for (Index j = i; j > count; --j) Swap(j - 1);
    ++count;
  }
  return count;
}

void Schur::Swap(Index i) { Triangulate(i, t(i, i + 1), t(i + 1, i + 1) - t(i, i)); }

// Rotates the plane of i and i + 1 so that (first, second), an eigenvector of the block there,
// becomes its first axis.
void Schur::Triangulate(Index i, Complex first, Complex second) {
  const double length = std::hypot(std::abs(first), std::abs(second));
  if (length == 0) return;
  const auto rotate = [](Complex& x, Complex& y, Complex c, Complex s) {
    const Complex turned = c * x + s * y;
    y = std::conj(c) * y - std::conj(s) * x;
    x = turned;
  };
  const Complex c = first / length;
  const Complex s = second / length;
  for (Index j = i; j < t.cols(); ++j) rotate(t(i, j), t(i + 1, j), std::conj(c), std::conj(s));
  for (Index j = 0; j <= i + 1; ++j) rotate(t(j, i), t(j, i + 1), c, s);
  for (Index j = 0; j < u.rows(); ++j) rotate(u(j, i), u(j, i + 1), c, s);
  t(i + 1, i) = 0;
}

Matrix SolveLyapunov(const Matrix& a, const Matrix& c) {
  const Vector d = Balance(a);
  const Schur schur(Rescaled(a, d));
  const ComplexMatrix& t = schur.t;
  const ComplexMatrix back = schur.u.adjoint();
  // t* y + y t = -u* c u is solved in place, an entry at a time.
  ComplexMatrix y = Matrix(-(d.asDiagonal() * c * d.asDiagonal())).cast<Complex>();
  y = Product(Product(back, y), schur.u);
  for (Index j = 0; j < y.cols(); ++j) {
    base::Poll();
    for (Index k = 0; k < j; ++k) y.col(j) -= t(k, j) * y.col(k);
    for (Index i = 0; i < y.rows(); ++i) {
      y(i, j) = (y(i, j) - t.col(i).head(i).dot(y.col(j).head(i))) / (std::conj(t(i, i)) + t(j, j));
    }
  }
  y = Product(Product(schur.u, y), back);
  const Matrix x = d.cwiseInverse().asDiagonal() * y.real() * d.cwiseInverse().asDiagonal();
  return (x + x.transpose()) / 2;
}

}  // namespace malkus::control
