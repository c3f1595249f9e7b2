#include "server/analysis/identify/algebra/basis.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "server/analysis/identify/algebra/simd.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

// Of a column's square, the least that must lie outside a basis: where that part is computed, and
// where it is a difference of squares.
constexpr double kLeastOutside = 1e-20;
constexpr double kLeastDifference = 1e-13;

MALKUS_VECTORISED double InnerProduct(const double* a, const double* b, std::size_t n) {
  return Dot(a, b, n);
}

// Takes x's part along a unit vector out of it, and returns its size.
MALKUS_VECTORISED double ProjectOut(const double* unit, double* x, std::size_t n) {
  const double along = Dot(unit, x, n);
  AddMultiple(-along, unit, x, n);
  return along;
}

// The products of x with four vectors, in one pass over it.
MALKUS_VECTORISED void FourProducts(const double* x, const double* const* others, std::size_t n,
                                    double* out) {
  Lanes a = {}, b = {}, c = {}, d = {};
  for (std::size_t i = 0; i < n; i += kLanes) {
    a += At(x + i) * At(others[0] + i);
    b += At(x + i) * At(others[1] + i);
    c += At(x + i) * At(others[2] + i);
    d += At(x + i) * At(others[3] + i);
  }
  out[0] = Total(a);
  out[1] = Total(b);
  out[2] = Total(c);
  out[3] = Total(d);
}

MALKUS_VECTORISED void SumOfRows(const double* weights, std::size_t count, const double* rows,
                                 std::size_t pitch, double* out) {
  std::fill_n(out, pitch, 0);
  for (std::size_t i = 0; i < count; ++i) AddMultiple(weights[i], rows + i * pitch, out, pitch);
}

}  // namespace

bool Basis::Add(std::span<const double> column) {
  const std::size_t n = residual_.size();
  std::vector<double> r(size() + 1);
  q_.insert(q_.end(), column.begin(), column.end());
  double* q = &q_[size() * n];
  const double whole = InnerProduct(q, q, n);
  // Twice is enough to make it orthogonal, however little is left of it.
  for (int pass = 0; pass < 2; ++pass) {
    for (std::size_t i = 0; i < size(); ++i) r[i] += ProjectOut(&q_[i * n], q, n);
  }
  const double outside = InnerProduct(q, q, n);
  if (!(outside > kLeastOutside * whole) || !std::isfinite(whole)) {
    q_.resize(size() * n);
    return false;
  }
  r.back() = std::sqrt(outside);
  const double scale = 1 / r.back();
  for (std::size_t i = 0; i < n; ++i) q[i] *= scale;
  along_.push_back(ProjectOut(q, residual_.data(), n));
  r_.push_back(std::move(r));
  return true;
}

double Basis::SquaredResidual() const {
  return InnerProduct(residual_.data(), residual_.data(), residual_.size());
}

std::vector<double> Basis::Solve() const {
  std::vector<double> x = along_;
  for (std::size_t j = size(); j-- > 0;) {
    x[j] /= r_[j][j];
    for (std::size_t i = 0; i < j; ++i) x[i] -= r_[j][i] * x[j];
  }
  return x;
}

double Basis::Variance(std::vector<double> weights) const {
  double variance = 0;
  for (std::size_t j = 0; j < size(); ++j) {
    for (std::size_t i = 0; i < j; ++i) weights[j] -= r_[j][i] * weights[i];
    weights[j] /= r_[j][j];
    variance += weights[j] * weights[j];
  }
  return variance;
}

std::vector<double> ResidualsAfterAdding(const Basis& basis, std::span<const double> columns) {
  const std::size_t n = basis.residual().size();
  std::vector<const double*> vectors(RoundUpToLanes(basis.size() + 1), basis.residual().data());
  for (std::size_t i = 0; i < basis.size(); ++i) vectors[i + 1] = basis.direction(i).data();
  const double now = basis.SquaredResidual();
  std::vector<double> products(vectors.size());
  std::vector<double> after(columns.size() / n);
  for (std::size_t j = 0; j < after.size(); ++j) {
    for (std::size_t i = 0; i < vectors.size(); i += kLanes)
      FourProducts(&columns[j * n], &vectors[i], n, &products[i]);
    double outside = 1;
    for (std::size_t i = 1; i <= basis.size(); ++i) outside -= products[i] * products[i];
    after[j] = outside > kLeastDifference ? std::max(0.0, now - products[0] * products[0] / outside)
                                          : HUGE_VAL;
  }
  return after;
}

std::vector<int> SelectForwards(std::span<const double> rows, std::size_t pitch,
                                std::size_t columns, std::span<const int> kept, std::size_t count) {
  const std::size_t height = rows.size() / pitch;
  const auto column = [&](std::size_t j) {
    std::vector<double> values(RoundUpToLanes(height));
    for (std::size_t i = 0; i < height; ++i) values[i] = rows[i * pitch + j];
    return values;
  };
  Basis basis(column(columns));
  // Of each column: its square, the square outside the basis, and its product with the residual.
  std::vector<double> whole(pitch), product(pitch), along(pitch);
  for (std::size_t i = 0; i < rows.size(); i += pitch) {
#pragma omp simd
    for (std::size_t j = 0; j < pitch; ++j) whole[j] += rows[i + j] * rows[i + j];
  }
  std::vector<double> outside = whole;
  SumOfRows(basis.residual().data(), height, rows.data(), pitch, product.data());
  std::vector<int> chosen;
  const auto take = [&](int j) {
    base::Poll();
    chosen.push_back(j);
    outside[j] = 0;
    if (!basis.Add(column(j))) return;
    SumOfRows(basis.direction(basis.size() - 1).data(), height, rows.data(), pitch, along.data());
    for (std::size_t c = 0; c < columns; ++c) {
      outside[c] -= along[c] * along[c];
      product[c] -= along[c] * along[columns];
    }
  };
  for (const int j : kept) take(j);
  while (chosen.size() < count) {
    int best = -1;
    double most = 0;
    for (std::size_t j = 0; j < columns; ++j) {
      const double gain = product[j] * product[j] / outside[j];
      if (!(outside[j] > kLeastDifference * whole[j] && gain > most)) continue;
      most = gain;
      best = static_cast<int>(j);
    }
    if (best < 0) break;
    take(best);
  }
  return chosen;
}

}  // namespace malkus::identify
