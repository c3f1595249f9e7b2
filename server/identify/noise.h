#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "server/identify/samples.h"

namespace malkus::identify {

inline constexpr std::size_t kStencil = 7;

// The weights of the highest divided difference on up to kStencil times, scaled to norm one. Such a
// difference is blind to a smooth signal, and leaves white noise at its own size.
std::array<double, kStencil> DifferenceWeights(std::span<const double> t);

// Those differences for each kStencil consecutive rows of a piece.
std::vector<double> Roughness(const Samples& samples, const Piece& piece, int variable);

// Each variable's noise: 1.4826 times the median size of its differences, which for Gaussian noise
// is the standard deviation. It is at least the rounding error of a column with few digits.
//
// Noise that varies in size, or has heavy tails, has more variance than its median shows. Where the
// root mean square of the differences, each cut to `clip` times the level, is clearly larger, it
// is taken instead.
std::vector<double> NoiseLevels(const Samples& samples, std::span<const Piece> pieces,
                                double clip = 0);

struct Spread {
  double mean = 0;
  double deviation = 0;
};
Spread SpreadOf(std::span<const double> values, std::span<const Piece> pieces);

// The value with that share of the others below it. It reorders them, and there must be one.
double Quantile(std::span<double> values, double share);

}  // namespace malkus::identify
