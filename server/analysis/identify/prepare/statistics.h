#pragma once

#include <array>
#include <span>
#include <vector>

#include "server/analysis/identify/prepare/pieces.h"

namespace malkus::identify {

// The value with that probability below it.
double NormalQuantile(double probability);
double StudentQuantile(double probability, int freedom);

// The chance that a sound row fails a test. The longest data that a fit takes then lose a row or
// two, and most data none.
inline constexpr double kFalseAlarm = 1e-6;
// Gaussian noise passes this many deviations, 4.9, with that chance.
inline const double kOutlier = NormalQuantile(1 - kFalseAlarm / 2);
// An error of this share of the signal is too small to change the terms, however far it lies above
// the noise. Without it, exact data would lose rows to every kink.
inline constexpr double kNegligible = 0.01;

struct Spread {
  double mean = 0;
  double deviation = 0;
};
Spread SpreadOf(std::span<const double> values, std::span<const Piece> pieces);

// The least and the greatest.
std::array<double, 2> RangeOf(std::span<const double> values, std::span<const Piece> pieces);

// The deviation that the middle 80 % of the values imply, which glitches cannot inflate.
double RobustSpread(std::span<const double> values, std::span<const Piece> pieces);

double RootMeanSquare(std::span<const double> values);

// The value with that share of the others below it. It reorders them, and there must be one.
double Quantile(std::span<double> values, double share);

// The deviation of the Gaussian errors that have the same quantile of their sizes. Those above that
// share can be anything: the median withstands half of them being outliers.
double RobustDeviation(std::vector<double> errors, double share = 0.5);

}  // namespace malkus::identify
