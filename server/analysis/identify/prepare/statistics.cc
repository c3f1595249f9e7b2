#include "server/analysis/identify/prepare/statistics.h"

#include <algorithm>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

namespace malkus::identify {

double NormalQuantile(double probability) { return quantile(boost::math::normal(), probability); }

double StudentQuantile(double probability, int freedom) {
  return quantile(boost::math::students_t(freedom), probability);
}

Spread SpreadOf(std::span<const double> values, std::span<const Piece> pieces) {
  // Measured from one of the values, so that an offset costs no digits.
  const double origin = values[pieces[0].begin];
  double sum = 0;
  double squares = 0;
  for (const Piece& piece : pieces) {
#pragma omp simd reduction(+ : sum, squares)
    for (std::size_t i = piece.begin; i < piece.end; ++i) {
      sum += values[i] - origin;
      squares += (values[i] - origin) * (values[i] - origin);
    }
  }
  const auto count = static_cast<double>(RowCount(pieces));
  const double shift = sum / count;
  return {origin + shift, std::sqrt(std::max(0.0, squares / count - shift * shift))};
}

std::array<double, 2> RangeOf(std::span<const double> values, std::span<const Piece> pieces) {
  std::array<double, 2> range = {HUGE_VAL, -HUGE_VAL};
  for (const Piece& piece : pieces) {
    const auto [low, high] = std::ranges::minmax(values.subspan(piece.begin, piece.size()));
    range = {std::min(range[0], low), std::max(range[1], high)};
  }
  return range;
}

double RobustSpread(std::span<const double> values, std::span<const Piece> pieces) {
  constexpr double kTail = 0.1;
  constexpr std::size_t kEnough = 1000;  // They give it to 3 %.
  std::vector<double> some = SomeValues(values, pieces, kEnough);
  const double high = Quantile(some, 1 - kTail);
  const double range = high - Quantile(some, kTail);
  return range > 0 ? range / (2 * NormalQuantile(1 - kTail)) : SpreadOf(values, pieces).deviation;
}

double RootMeanSquare(std::span<const double> values) {
  return std::sqrt(std::transform_reduce(values.begin(), values.end(), values.begin(), 0.0) /
                   static_cast<double>(values.size()));
}

double Quantile(std::span<double> values, double share) {
  const auto at = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

double RobustDeviation(std::vector<double> errors, double share) {
  for (double& error : errors) error = std::abs(error);
  return Quantile(errors, share) / NormalQuantile((1 + share) / 2);
}

}  // namespace malkus::identify
