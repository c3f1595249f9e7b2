#include "server/analysis/identify/prepare/shared_noise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "server/analysis/identify/algebra/factor.h"

namespace malkus::identify {
namespace {

// From this many rows on, chance explains under a tenth of one noise by another.
constexpr std::size_t kFewestRowsOfNoise = 200;
// These two bound the work, which grows with the square of the variables.
constexpr std::size_t kEnoughRowsOfNoise = 1000;
constexpr std::size_t kMostComparedVariables = 40;
constexpr std::size_t kLongestLag = 2;  // As in a difference over five rows.
// Sharing is to be the larger part of the noise, with chance's tenth to spare.
constexpr double kSharedVariance = 0.6;
// In deviations. A kink or a fast turn shows in several columns at once, so it must not dominate.
constexpr double kClip = 3;
// Neighbouring sixth differences of white noise have a correlation of -6/7. Those of a signal that
// is merely too fast for its rows have less, and follow those of the other states all the same.
constexpr double kWhiteCorrelation = -0.75;

bool IsWhite(const std::vector<double>& rough) {
  return std::inner_product(rough.begin() + 1, rough.end(), rough.begin(), 0.0) <
         kWhiteCorrelation * std::inner_product(rough.begin(), rough.end(), rough.begin(), 0.0);
}

// Regresses one roughness on the other at nearby rows, and on its product with the signal `x`,
// which stands for a slope that changes.
bool Explains(const std::vector<double>& source, const double* x,
              const std::vector<double>& target) {
  constexpr std::size_t kLags = 2 * kLongestLag + 1;
  Factor factor(kLags + 1);
  std::array<double, kLags + 2> row;
  for (std::size_t i = kLongestLag; i + kLongestLag < source.size(); ++i) {
    std::copy_n(&source[i - kLongestLag], kLags, row.begin());
    row[kLags] = source[i] * (x[i + kStencil / 2] - x[0]);
    row.back() = target[i];
    factor.AddRow(row.data());
  }
  factor.Finish();
  return factor.SquaredResidual() <
         (1 - kSharedVariance) * std::pow(factor.ColumnNorm(factor.columns()), 2);
}

}  // namespace

std::vector<std::pair<int, int>> PairsSharingNoise(const Samples& samples,
                                                   std::span<const Piece> pieces,
                                                   std::span<const int> variables,
                                                   std::span<const ColumnNoise> columns) {
  Piece rows = std::ranges::max(pieces, {}, &Piece::size);
  if (rows.size() < kFewestRowsOfNoise || variables.size() > kMostComparedVariables) return {};
  rows.end = rows.begin + std::min(rows.size(), kEnoughRowsOfNoise);
  std::vector<std::vector<double>> rough;
  for (const int v : variables) {
    for (double& value : rough.emplace_back(Roughness(samples, rows, v)))
      value = std::clamp(value / columns[v].sigma, -kClip, kClip);
  }
  std::vector<std::pair<int, int>> pairs;
  for (std::size_t b = 0; b < variables.size(); ++b) {
    for (std::size_t a = 0; a < b; ++a) {
      if ((IsWhite(rough[a]) || IsWhite(rough[b])) &&
          Explains(rough[a], &samples.x[variables[a]][rows.begin], rough[b])) {
        pairs.emplace_back(variables[a], variables[b]);
      }
    }
  }
  return pairs;
}

}  // namespace malkus::identify
