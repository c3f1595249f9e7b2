#include "server/analysis/control/algebra/scaling.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/base/poll.h"

namespace malkus::control {
namespace {

constexpr int kMostSweeps = 64;

}  // namespace

double NearestPowerOfTwo(double x) {
  // The bound keeps the product of a few such factors finite.
  return std::exp2(std::clamp(std::round(std::log2(x)), -200.0, 200.0));
}

Vector Balance(const Matrix& a) {
  Matrix sizes = a.cwiseAbs();
  Vector d = Vector::Ones(a.rows());
  bool changed = true;
  for (int sweep = 0; changed && sweep < kMostSweeps; ++sweep) {
    base::Poll();
    changed = false;
    for (Index i = 0; i < a.rows(); ++i) {
      // The diagonal counts, or a triangular matrix would be scaled without end.
      const double column = sizes.col(i).sum();
      const double row = sizes.row(i).sum();
      if (column == 0 || row == 0) continue;
      const double factor = NearestPowerOfTwo(std::sqrt(row) / std::sqrt(column));
      if (!(column * factor + row / factor < 0.95 * (column + row))) continue;
      sizes.col(i) *= factor;
      sizes.row(i) /= factor;
      d[i] *= factor;
      changed = true;
    }
  }
  return d;
}

Matrix Rescaled(const Matrix& a, const Vector& d) {
  return d.cwiseInverse().asDiagonal() * a * d.asDiagonal();
}

Equilibrated::Equilibrated(Matrix a)
    : scaled(std::move(a)),
      rows(Vector::Ones(scaled.rows())),
      columns(Vector::Ones(scaled.cols())) {
  const auto factor = [](double largest) {
    return largest == 0 || (largest > 0.25 && largest < 4)
               ? 1
               : NearestPowerOfTwo(1 / std::sqrt(largest));
  };
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    const Vector by_row = scaled.cwiseAbs().rowwise().maxCoeff().unaryExpr(factor);
    const Vector by_column = scaled.cwiseAbs().colwise().maxCoeff().transpose().unaryExpr(factor);
    if (by_row.isOnes(0) && by_column.isOnes(0)) return;
    scaled = by_row.asDiagonal() * scaled * by_column.asDiagonal();
    rows.array() *= by_row.array();
    columns.array() *= by_column.array();
  }
}

}  // namespace malkus::control
