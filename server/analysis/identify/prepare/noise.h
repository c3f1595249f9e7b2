#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/prepare/samples.h"

namespace malkus::identify {

// The model of a column's noise: independent Gaussian errors whose variance at the level x is
// floor^2 + (share x)^2, as an instrument's "digits plus per cent of the reading". A few errors are
// gross. Those are the faults of faults.h, and they must not sway the estimate.
struct Noise {
  double floor = 0;
  double share = 0;

  double At(double level) const { return std::sqrt(floor * floor + share * level * share * level); }
};

// Of a column's deviation, the noise that even exact data are given. It keeps the weights finite,
// and lies above the error of a solver at ordinary tolerances.
inline constexpr double kLeastNoise = 1e-5;
// Below this share, roughness may as well be the signal's own: a sine with 11 rows a period has it.
inline constexpr double kLeastRealNoise = 1e-3;

// Noise is measured by the highest divided difference on this many rows, scaled to norm one. That
// leaves white noise at its own size, and of a sine with 20 rows a period only 3e-5.
inline constexpr std::size_t kStencil = 7;

// The weights of that difference on up to kStencil times.
std::array<double, kStencil> DifferenceWeights(std::span<const double> t);

// The differences for each kStencil consecutive rows of a piece.
std::vector<double> Roughness(const Samples& samples, const Piece& piece, int variable);

// The median of a value and its two neighbours, which a spike does not move.
inline double LevelAt(const double* x) {
  return std::clamp(x[0], std::min(x[-1], x[1]), std::max(x[-1], x[1]));
}

// The noise by the median of the differences, which withstands any faults. It follows the level
// only if that is likelier by more than chance explains. It is at least the rounding error of a
// column with few digits.
Noise MedianNoise(const Samples& samples, std::span<const Piece> pieces, int variable);

struct ColumnNoise {
  Noise noise;
  double sigma = 0;  // Its root mean square over the rows.
  double mean = 0;
  double deviation = 0;

  bool IsNoisy() const { return sigma > kLeastRealNoise * deviation; }
};

// For each of the first `count` variables: that noise, scaled to the root mean square of all the
// differences, with outliers clipped. That is more exact than a median. An error in the noise
// biases the fit, and must shrink as the rows grow or it would buy terms. A held input has no
// noise.
std::vector<ColumnNoise> EstimateNoise(const Samples& samples, std::span<const Piece> pieces,
                                       int count);

}  // namespace malkus::identify
