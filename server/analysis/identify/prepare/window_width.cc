#include "server/analysis/identify/prepare/window_width.h"

#include <algorithm>
#include <bit>
#include <complex>
#include <numeric>
#include <unsupported/Eigen/FFT>

#include "server/base/poll.h"

namespace malkus::identify {
namespace {

// Longer data are judged by this many rows at each end. That limits a half-width to some hundreds
// of rows, beyond which nothing is gained.
constexpr std::size_t kSpectrumRows = 8192;

// The share of the power that a window is to pass. The rest is mostly the leakage of the ends.
constexpr double kPassedPower = 0.95;
// A half-width of this many periods passes 61 % of a sine, and 11 % of its second harmonic.
constexpr double kPeriodsOfHalfWidth = 0.6;
// Data are cut into at least this many half-widths, and one for each term.
constexpr int kFewestHalfWidths = 20;

// 1 / f95, in rows.
std::size_t ShortestPeriod(std::span<const double> x, double noise, Eigen::FFT<double>& fft) {
  const std::size_t length = std::min(x.size(), kSpectrumRows);
  const std::size_t size = std::bit_ceil(length);
  std::vector<double> power(size / 2 + 1);
  std::vector<double> padded(size);
  std::vector<std::complex<double>> spectrum(size);
  for (const std::span<const double> part : {x.first(length), x.last(length)}) {
    const double mean = std::reduce(part.begin(), part.end()) / static_cast<double>(length);
    std::ranges::transform(part, padded.begin(), [mean](double v) { return v - mean; });
    fft.fwd(spectrum.data(), padded.data(), static_cast<Eigen::Index>(size));
    for (std::size_t k = 1; k < power.size(); ++k) {
      power[k] += std::norm(spectrum[k]) / static_cast<double>(length) - noise * noise;
    }
    if (length == x.size()) break;
  }
  std::partial_sum(power.begin(), power.end(), power.begin());
  const auto enough = [&](double sum) { return sum >= kPassedPower * power.back(); };
  return size / (std::find_if(power.begin() + 1, power.end(), enough) - power.begin());
}

}  // namespace

std::vector<std::size_t> HalfWidths(const Samples& samples, std::span<const Piece> pieces,
                                    std::span<const ColumnNoise> columns, int terms) {
  const std::size_t widest = RowCount(pieces) / std::max(kFewestHalfWidths, terms);
  std::vector<std::size_t> widths(samples.sources.size(), 1);
  Eigen::FFT<double> fft;
  fft.SetFlag(Eigen::FFT<double>::HalfSpectrum);
  std::vector<double> joined;
  for (const Piece& span : Spans(pieces)) {
    const std::span<const Piece> own = PiecesOf(pieces, span.trajectory);
    std::size_t width = RowCount(own) / kFewestHalfWidths;
    for (int state = 0; state < samples.states && width > kNarrowHalfWidth; ++state) {
      base::Poll();
      joined.clear();
      for (const Piece& piece : own) {
        joined.insert(joined.end(), &samples.x[state][piece.begin],
                      samples.x[state].data() + piece.end);
      }
      const auto period = static_cast<double>(ShortestPeriod(joined, columns[state].sigma, fft));
      width = std::min(width, static_cast<std::size_t>(kPeriodsOfHalfWidth * period));
    }
    widths[span.trajectory] =
        std::max<std::size_t>(1, std::min(std::max(width, kNarrowHalfWidth), widest));
  }
  return widths;
}

}  // namespace malkus::identify
