#include "server/analysis/control/algebra/pivoted_qr.h"

#include <Eigen/QR>

#include "server/analysis/control/algebra/product.h"

namespace malkus::control {

struct PivotedQr::Factors : Eigen::CompleteOrthogonalDecomposition<Matrix> {};

PivotedQr::PivotedQr(const Matrix& a, double threshold) : factors_(std::make_unique<Factors>()) {
  base::Poll();
  factors_->setThreshold(threshold);
  factors_->compute(a);
}

PivotedQr::~PivotedQr() = default;

Index PivotedQr::rank() const { return factors_->rank(); }

Matrix PivotedQr::Solve(const Matrix& b) const {
  return ByColumns(factors_->cols(), b,
                   [&](const Matrix& some) { return Matrix(factors_->solve(some)); });
}

// The reflections beyond the rank only turn the remaining columns among themselves, and the
// decomposition has reused their storage.
Matrix PivotedQr::Basis() const {
  base::Poll();
  return factors_->householderQ().setLength(rank());
}

}  // namespace malkus::control
