#include "server/analysis/control/linear/transfer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/analysis/control/algebra/pivoted_qr.h"
#include "server/analysis/control/algebra/product.h"

namespace malkus::control {

Transfer::Transfer(const StateSpace& space)
    : matrix_(Matrix::Zero(space.a.rows() + 1, space.a.rows() + 1)),
      states_(space.a.rows()),
      period_(space.period) {
  matrix_.topLeftCorner(states_, states_) = space.a;
  if (space.b.cols() > 0) matrix_.col(states_) << space.b, space.d;
  matrix_.bottomLeftCorner(1, states_) = space.c;
  DropUnread();
}

Transfer::Transfer(const LinearParts& parts) : states_(parts.x), lags_(parts.lags) {
  const Index n = parts.x + parts.w;
  Matrix rows = Matrix::Zero(n + 1, parts.rates.cols());
  rows.topRows(parts.x) = parts.rates;
  rows.middleRows(parts.x, parts.w) = parts.signals;
  if (parts.outputs.rows() > 0) rows.row(n) = parts.outputs.row(0);
  matrix_.setZero(n + 1, n + 1);
  matrix_.leftCols(n) = rows.leftCols(n);
  if (rows.cols() > n + parts.h) matrix_.col(n) = rows.col(n + parts.h);
  DropUnread();
}

void Transfer::DropUnread() {
  for (Index i = 0; i < states_; ++i) {
    Vector idle = Vector::Zero(matrix_.rows());
    if (period_ > 0) idle[i] = 1;
    if (Vector(matrix_.col(i)) != idle && Vector(matrix_.row(i).transpose()) != idle) continue;
    const Index after = matrix_.rows() - i - 1;
    matrix_.middleRows(i, after) = Matrix(matrix_.bottomRows(after));
    matrix_.middleCols(i, after) = Matrix(matrix_.rightCols(after));
    matrix_.conservativeResize(i + after, i + after);
    --states_;
    ++unread_;
    --i;
  }
}

// Gaussian elimination that passes over zeros. It is quick for a sparse model, and a long chain of
// lags keeps its digits however small the gain is, which no similarity transform would allow.
Transfer::Value Transfer::At(Complex s) const {
  const Index n = matrix_.rows() - 1;
  // Transposed, since Eigen stores by columns.
  ComplexMatrix m = -matrix_.transpose().cast<Complex>();
  for (Index i = 0; i < n; ++i) {
    if (i >= states_) m.col(i) *= std::exp(-s * lags_[i - states_]);
    m(i, i) += i >= states_ ? 1 : period_ > 0 ? std::exp(s * period_) : s;
  }
  Complex log = -s * period_ * static_cast<double>(states_);
  const auto size = [](Complex x) { return std::abs(x.real()) + std::abs(x.imag()); };
  for (Index k = 0; k < n; ++k) {
    base::Poll();
    Index pivot = k;
    for (Index i = k + 1; i < n; ++i) {
      if (size(m(k, i)) > size(m(k, pivot))) pivot = i;
    }
    if (m(k, pivot) == 0.0) return {HUGE_VAL, -HUGE_VAL};
    if (pivot != k) m.col(k).swap(m.col(pivot));
    log += std::log(pivot != k ? -m(k, k) : m(k, k));
    for (Index i = k + 1; i <= n; ++i) {
      if (m(k, i) != 0.0) m.col(i).tail(n - k) -= m(k, i) / m(k, k) * m.col(k).tail(n - k);
    }
  }
  return {-m(n, n), log};
}

std::optional<Transfer> Transfer::Closed() const {
  const Index n = matrix_.rows() - 1;
  if (matrix_(n, n) == 1) return std::nullopt;
  Transfer closed = *this;
  closed.matrix_.topLeftCorner(n, n) +=
      matrix_.col(n).head(n).lazyProduct(matrix_.row(n).head(n)) / (1 - matrix_(n, n));
  return closed;
}

Matrix Transfer::Undelayed() const {
  const Index w = lags_.size();
  Matrix joined = matrix_.topLeftCorner(states_, states_);
  if (w > 0) {
    const PivotedQr loop(Matrix::Identity(w, w) - matrix_.block(states_, states_, w, w), kEpsilon);
    joined += Product(Matrix(matrix_.block(0, states_, states_, w)),
                      loop.Solve(matrix_.block(states_, 0, w, states_)));
  }
  return joined;
}

std::vector<Complex> Transfer::Modes() const {
  if (states_ == 0) return {};
  std::vector<Complex> modes = Eigenvalues(Undelayed());
  if (period_ > 0) {
    for (Complex& mode : modes) mode = mode == 0.0 ? -HUGE_VAL : std::log(mode) / period_;
  }
  return modes;
}

double Transfer::LeastLag() const {
  if (lags_.size() == 0) return 0;
  // Bellman and Ford's method. The last row is the output, and the last column the input.
  const Index n = matrix_.rows() - 1;
  Vector least = Vector::Constant(n + 1, HUGE_VAL);
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    base::Poll();
    for (Index i = 0; i <= n; ++i) {
      const double own = i >= states_ && i < n ? lags_[i - states_] : 0;
      for (Index j = 0; j <= n; ++j) {
        const double through = own + (j == n ? 0 : least[j]);
        if (matrix_(i, j) == 0 || through >= least[i]) continue;
        least[i] = through;
        has_changed = true;
      }
    }
  }
  return std::isfinite(least[n]) ? least[n] : 0;
}

}  // namespace malkus::control
