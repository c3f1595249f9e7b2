#include "server/analysis/identify/algebra/band_matrix.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <limits>

#include "server/analysis/identify/algebra/simd.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

MALKUS_VECTORISED void SubstituteRows(const double* factor, std::size_t band,
                                      std::size_t factor_pitch, double* rows, std::size_t pitch,
                                      std::size_t first, std::size_t end) {
  for (std::size_t i = first; i < end; ++i) {
    for (std::size_t j = 0; j < pitch; j += kLanes) {
      Lanes sum = At(rows + i * pitch + j);
      for (std::size_t d = std::min(band, i); d > 0; --d) {
        sum -= factor[(i - d) * factor_pitch + d] * At(rows + (i - d) * pitch + j);
      }
      At(rows + i * pitch + j) = sum * factor[i * factor_pitch];
    }
  }
}

}  // namespace

BandCholesky::BandCholesky(std::size_t size, std::size_t band)
    : size_(size), band_(band), pitch_(2 * band + 1), values_(base::Zeros(size * pitch_)) {}

// In blocks as wide as the band, the matrix is tridiagonal.
void BandCholesky::Factorise(const BandMatrix& a, double scale, const BandMatrix& b) {
  const auto n = static_cast<Eigen::Index>(size_);
  const auto band = static_cast<Eigen::Index>(band_);
  const Eigen::Index width = std::max<Eigen::Index>(1, band);
  Eigen::Map<Eigen::MatrixXd, 0, Eigen::OuterStride<>> l(values_.data(), n, n, {2 * band});
  for (Eigen::Index first = 0; first < n; first += width) {
    base::Poll();
    const Eigen::Index count = std::min(width, n - first);
    for (Eigen::Index j = first; j < first + count; ++j) {
      double* to = &l(j, j);
      std::fill(std::copy_n(a.row(j), band + 1, to), to + pitch_, 0);
      for (Eigen::Index d = 0; scale != 0 && d <= band; ++d) to[d] += scale * b.row(j)[d];
      // A row with no variance at all gets no weight.
      *to = *to > 0 ? *to * (1 + kRaise) : std::numeric_limits<double>::max();
    }
    Eigen::Ref<Eigen::MatrixXd> block = l.block(first, first, count, count);
    if (first > 0 && band > 0) {
      auto left = l.block(first, first - band, count, band);
      l.block(first - band, first - band, band, band)
          .transpose()
          .triangularView<Eigen::Upper>()
          .solveInPlace<Eigen::OnTheRight>(left);
      block.selfadjointView<Eigen::Lower>().rankUpdate(left, -1);
    }
    const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> in_place(block);
  }
  l.diagonal() = l.diagonal().cwiseInverse();
}

void BandCholesky::Whiten(std::span<double> x) const {
  for (std::size_t i = 0; i < size_; ++i) {
    double sum = x[i];
    for (std::size_t d = std::min(band_, i); d > 0; --d) sum -= column(i - d)[d] * x[i - d];
    x[i] = sum * column(i)[0];
  }
}

void BandCholesky::WhitenRows(double* rows, std::size_t pitch, std::size_t first,
                              std::size_t end) const {
  SubstituteRows(values_.data(), band_, pitch_, rows, pitch, first, end);
}

void BandCholesky::SolveTransposed(std::span<double> x) const {
  for (std::size_t i = size_; i-- > 0;) {
    double sum = x[i];
    for (std::size_t d = std::min(band_, size_ - 1 - i); d > 0; --d) sum -= column(i)[d] * x[i + d];
    x[i] = sum * column(i)[0];
  }
}

}  // namespace malkus::identify
