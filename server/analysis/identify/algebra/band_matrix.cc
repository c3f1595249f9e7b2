#include "server/analysis/identify/algebra/band_matrix.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <limits>

#include "server/base/poll.h"

namespace malkus::identify {
namespace {

using Eigen::Index;
using RowsView = Eigen::Map<Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
using BandView = Eigen::Map<const Eigen::MatrixXd, 0, Eigen::OuterStride<>>;

// A block as wide as the band reads only as many rows before it.
void SubstituteForwards(const BandView& l, Index band, auto x, Index first, Index end) {
  for (Index count = 0; first < end; first += count) {
    count = std::min(std::max<Index>(1, band), end - first);
    const Index before = std::min(band, first);
    auto block = x.middleRows(first, count);
    block.noalias() -=
        l.block(first, first - before, count, before) * x.middleRows(first - before, before);
    l.block(first, first, count, count).triangularView<Eigen::Lower>().solveInPlace(block);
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
}

void BandCholesky::Whiten(std::span<double> x) const {
  const auto n = static_cast<Index>(size_);
  const auto band = static_cast<Index>(band_);
  SubstituteForwards(BandView(values_.data(), n, n, {2 * band}), band,
                     Eigen::Map<Eigen::VectorXd>(x.data(), n), 0, n);
}

void BandCholesky::WhitenRows(double* rows, std::size_t pitch, std::size_t first,
                              std::size_t end) const {
  const auto n = static_cast<Index>(size_);
  const auto band = static_cast<Index>(band_);
  SubstituteForwards(BandView(values_.data(), n, n, {2 * band}), band,
                     RowsView(rows, n, static_cast<Index>(pitch)), static_cast<Index>(first),
                     static_cast<Index>(end));
}

void BandCholesky::SolveTransposed(std::span<double> x) const {
  const auto n = static_cast<Index>(size_);
  const auto band = static_cast<Index>(band_);
  const BandView l(values_.data(), n, n, {2 * band});
  Eigen::Map<Eigen::VectorXd> y(x.data(), n);
  for (Index end = n, count = 0; end > 0; end -= count) {
    count = std::min(std::max<Index>(1, band), end);
    const Index first = end - count;
    const Index after = std::min(band, n - end);
    auto block = y.segment(first, count);
    block.noalias() -= l.block(end, first, after, count).transpose() * y.segment(end, after);
    l.block(first, first, count, count)
        .transpose()
        .triangularView<Eigen::Upper>()
        .solveInPlace(block);
  }
}

}  // namespace malkus::identify
