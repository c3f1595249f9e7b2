#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "server/analysis/identify/prepare/samples.h"

namespace malkus::identify {

inline constexpr std::size_t kStencil = 7;

// The weights of the highest divided difference on up to kStencil times, scaled to norm one. Such a
// difference is blind to a smooth signal, and leaves white noise at its own size.
std::array<double, kStencil> DifferenceWeights(std::span<const double> t);

// Those differences for each kStencil consecutive rows of a piece.
std::vector<double> Roughness(const Samples& samples, const Piece& piece, int variable);

// Each variable's noise: 1.4826 times the median size of its differences, which for Gaussian noise
// is the standard deviation. It is at least the rounding error of a column with few digits.
std::vector<double> NoiseLevels(const Samples& samples, std::span<const Piece> pieces);

// The root mean square of all the differences, each cut to six times that level. For data with no
// glitches it is the more exact, and counts noise that varies in size or has heavy tails. An error
// in sigma biases the fit, and must shrink as the rows grow or it would buy terms.
double RefinedNoise(const Samples& samples, std::span<const Piece> pieces, int variable,
                    double level);

struct Spread {
  double mean = 0;
  double deviation = 0;
};
Spread SpreadOf(std::span<const double> values, std::span<const Piece> pieces);

// The value with that share of the others below it. It reorders them, and there must be one.
double Quantile(std::span<double> values, double share);

}  // namespace malkus::identify
