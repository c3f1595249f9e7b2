#include "server/analysis/identify/prepare/noise.h"

#include <algorithm>
#include <cmath>

#include "server/base/poll.h"

namespace malkus::identify {
namespace {

double Difference(const std::array<double, kStencil>& weights, const double* x, std::size_t width) {
  double sum = 0;
  for (std::size_t k = 1; k < width; ++k) sum += weights[k] * (x[k] - x[0]);
  return sum;
}

// A state that often repeats its value exactly has been rounded to its smallest step.
double RoundingNoise(std::span<const double> x, std::span<const Piece> pieces) {
  std::size_t repeats = 0;
  double step = HUGE_VAL;
  for (const Piece& piece : pieces) {
    for (std::size_t i = piece.begin + 1; i < piece.end; ++i) {
      const double change = std::abs(x[i] - x[i - 1]);
      repeats += change == 0 ? 1 : 0;
      step = change > 0 && change < step ? change : step;
    }
  }
  if (10 * repeats < RowCount(pieces) || step > 0.25 * SpreadOf(x, pieces).deviation) return 0;
  return step / std::sqrt(12);
}

}  // namespace

std::array<double, kStencil> DifferenceWeights(std::span<const double> t) {
  std::array<double, kStencil> weights = {};
  const double scale = 1 / (t.back() - t.front());
  double largest = 0;
  for (std::size_t i = 0; i < t.size(); ++i) {
    double product = 1;
    for (std::size_t j = 0; j < t.size(); ++j) product *= i == j ? 1 : (t[i] - t[j]) * scale;
    weights[i] = 1 / product;
    largest = std::max(largest, std::abs(weights[i]));
  }
  if (!(largest < 1e150)) return {};
  double square = 0;
  for (const double weight : weights) square += weight * weight;
  const double norm = 1 / std::sqrt(square);
  for (double& weight : weights) weight *= norm;
  return weights;
}

std::vector<double> Roughness(const Samples& samples, const Piece& piece, int variable) {
  std::vector<double> differences(std::max(piece.size() + 1, kStencil) - kStencil);
  const bool even = samples.IsEven(piece);
  std::array<double, kStencil> weights = DifferenceWeights({{0, 1, 2, 3, 4, 5, 6}});
  for (std::size_t i = 0; i < differences.size(); ++i) {
    if (!even) weights = DifferenceWeights({&samples.t[piece.begin + i], kStencil});
    differences[i] = Difference(weights, &samples.x[variable][piece.begin + i], kStencil);
  }
  return differences;
}

std::vector<double> NoiseLevels(const Samples& samples, std::span<const Piece> pieces) {
  // This many differences give the median to about 2 %.
  constexpr std::size_t kEnough = 5000;
  const std::size_t stride = std::max<std::size_t>(1, RowCount(pieces) / kEnough);
  const std::size_t width = std::min(kStencil, std::ranges::max(pieces, {}, &Piece::size).size());
  std::vector<std::vector<double>> sizes(samples.variables());
  for (const Piece& piece : pieces) {
    for (std::size_t row = piece.begin; row + width <= piece.end; row += stride) {
      const auto weights = DifferenceWeights({&samples.t[row], width});
      for (int v = 0; v < samples.variables(); ++v) {
        sizes[v].push_back(std::abs(Difference(weights, &samples.x[v][row], width)));
      }
    }
  }
  std::vector<double> noise(samples.variables());
  for (int v = 0; v < samples.variables(); ++v) {
    noise[v] = std::max(1.4826 * Quantile(sizes[v], 0.5),
                        v < samples.states ? RoundingNoise(samples.x[v], pieces) : 0);
    base::Poll();
  }
  return noise;
}

double RefinedNoise(const Samples& samples, std::span<const Piece> pieces, int variable,
                    double level) {
  double squares = 0;
  std::size_t count = 0;
  for (const Piece& piece : pieces) {
    for (const double difference : Roughness(samples, piece, variable)) {
      squares += std::min(difference * difference, 36 * level * level);
      ++count;
    }
  }
  // A rounded column's differences are mostly zero, and its level is the better guide.
  return count == 0 ? level
                    : std::max(0.9 * level, std::sqrt(squares / static_cast<double>(count)));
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

double Quantile(std::span<double> values, double share) {
  const auto at = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

}  // namespace malkus::identify
