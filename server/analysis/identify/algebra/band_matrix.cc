#include "server/analysis/identify/algebra/band_matrix.h"

#include <algorithm>
#include <cmath>

#include "server/analysis/identify/algebra/simd.h"
#include "server/base/zeros.h"

namespace malkus::identify {
namespace {

MALKUS_VECTORISED void CombineBands(const double* a, double scale, const double* b, double* out,
                                    std::size_t rows, std::size_t pitch) {
  for (std::size_t row = 0; row < rows * pitch; row += pitch) {
    for (std::size_t i = row; i < row + pitch; i += kLanes) {
      At(out + i) = scale == 0 ? At(a + i) : At(a + i) + scale * At(b + i);
    }
    out[row] *= 1 + BandMatrix::kRaise;
  }
}

MALKUS_VECTORISED void Eliminate(double* rows, std::size_t count, std::size_t band,
                                 std::size_t pitch) {
  for (double* pivot = rows; pivot < rows + count * pitch; pivot += pitch) {
    // A row with no variance at all gets no weight.
    const double inverse = pivot[0] > 0 ? 1 / pivot[0] : 0;
    for (std::size_t d = 1; d <= band; ++d) {
      AddMultiple(-inverse * pivot[d], pivot + d, pivot + d * pitch, band + 1 - d);
    }
    const double root = std::sqrt(inverse);
    for (std::size_t d = 0; d <= band; d += kLanes) At(pivot + d) *= root;
    pivot[0] = root;
  }
}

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

BandMatrix::BandMatrix(std::size_t size, std::size_t band)
    : size_(size),
      band_(band),
      pitch_(RoundUpToLanes(band + kLanes)),
      values_(base::Zeros((size + band) * pitch_)) {}

void BandMatrix::Factorise(const BandMatrix& a, double scale, const BandMatrix& b) {
  constexpr std::size_t kRowsAtOnce = 256;
  std::size_t combined = 0;
  for (std::size_t first = 0; first < size_; first += kRowsAtOnce) {
    base::Poll();
    const std::size_t count = std::min(kRowsAtOnce, size_ - first);
    const std::size_t needed = first + count + band_;
    CombineBands(a.row(combined), scale, scale == 0 ? nullptr : b.row(combined), row(combined),
                 needed - combined, pitch_);
    combined = needed;
    Eliminate(row(first), count, band_, pitch_);
  }
}

void BandMatrix::Whiten(std::span<double> x) const {
  for (std::size_t i = 0; i < size_; ++i) {
    double sum = x[i];
    for (std::size_t d = std::min(band_, i); d > 0; --d) sum -= row(i - d)[d] * x[i - d];
    x[i] = sum * row(i)[0];
  }
}

void BandMatrix::WhitenRows(double* rows, std::size_t pitch, std::size_t first,
                            std::size_t end) const {
  SubstituteRows(values_.data(), band_, pitch_, rows, pitch, first, end);
}

void BandMatrix::SolveTransposed(std::span<double> x) const {
  for (std::size_t i = size_; i-- > 0;) {
    double sum = x[i];
    for (std::size_t d = std::min(band_, size_ - 1 - i); d > 0; --d) sum -= row(i)[d] * x[i + d];
    x[i] = sum * row(i)[0];
  }
}

}  // namespace malkus::identify
