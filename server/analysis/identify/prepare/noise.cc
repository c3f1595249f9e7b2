#include "server/analysis/identify/prepare/noise.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "server/analysis/identify/prepare/statistics.h"
#include "server/base/poll.h"

namespace malkus::identify {
namespace {

// This many differences give the median to 4 %, which is enough for a first estimate.
constexpr std::size_t kSampledDifferences = 1000;
// Fewer give it no better than to 30 %. Then the noise is measured across the cuts, whose kinks add
// to it, and by lower differences between them, to which the signal adds. The smaller is nearer.
constexpr std::size_t kFewestDifferences = 50;
// Neighbouring differences share rows, so this many tell as much about a variance as one
// independent error does. It is the sum of their squared correlations.
constexpr double kDifferencesForAnError = 3.17;
// By chance, one more parameter lowers -2 ln L by the square of a Gaussian. This is three
// deviations: less than a row's test takes, since a false alarm costs only some efficiency.
constexpr double kLevelEvidence = 9;
// The floors that are tried, as shares of the noise at a high level. They lie a factor of three
// apart, and then of ten down to the least noise.
constexpr std::array kFloors = {1.0, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-5};
// The floor is then raised to this share, which bounds the weight that rows near zero can get.
constexpr double kLeastFloor = 0.01;
constexpr double kHighLevel = 0.9;  // A quantile.
// For Gaussian noise the two estimates differ by less, from some hundred rows on. A rounded
// column's differences are mostly zero, and its step is the better guide.
constexpr double kLeastRescale = 0.9;
// A state has been rounded to its smallest step if this share of its steps are zero,
constexpr double kShareOfRepeats = 0.1;
// unless that step passes this share of its deviation. Then it switches among a few values.
constexpr double kCoarsestRounding = 0.25;

// The weights sum to zero, so an offset can be taken out before it costs digits.
[[gnu::always_inline]] inline double Difference(const std::array<double, kStencil>& weights,
                                                const double* x, std::size_t width = kStencil) {
  double sum = 0;
#pragma GCC unroll 6
  for (std::size_t k = 1; k < width; ++k) sum += weights[k] * (x[k] - x[0]);
  return sum;
}

double RoundingNoise(std::span<const double> x, std::span<const Piece> pieces) {
  double repeats = 0;
  double step = HUGE_VAL;
  for (const Piece& piece : pieces) {
    for (std::size_t i = piece.begin + 1; i < piece.end; ++i) {
      const double change = std::abs(x[i] - x[i - 1]);
      repeats += change == 0 ? 1 : 0;
      step = change > 0 && change < step ? change : step;
    }
  }
  const bool rounded = repeats >= kShareOfRepeats * static_cast<double>(RowCount(pieces)) &&
                       step <= kCoarsestRounding * SpreadOf(x, pieces).deviation;
  return rounded ? step / std::sqrt(12) : 0;  // The deviation of a uniform error.
}

struct NoiseFit {
  Noise noise;
  double deviance;  // -2 ln L, in which an outlier counts as if it just were one.
};

NoiseFit FitScale(Noise shape, std::vector<double> differences, std::span<const double> levels) {
  const auto count = static_cast<double>(levels.size());
  double deviance = 0;
  for (std::size_t i = 0; i < levels.size(); ++i) {
    const double deviation = shape.At(levels[i]);
    differences[i] /= deviation;
    deviance += 2 * std::log(deviation);
  }
  const double scale = RobustDeviation(differences);
  double variance = 0;
  for (const double d : differences) variance += std::min(d * d, std::pow(kOutlier * scale, 2));
  variance /= count;
  for (const double d : differences) deviance += std::min(d * d / variance, kOutlier * kOutlier);
  return {{scale * shape.floor, scale * shape.share}, deviance + count * std::log(variance)};
}

// From the differences on `width` rows.
Noise FitNoise(const Samples& samples, std::span<const Piece> pieces, int variable,
               std::size_t width) {
  const std::size_t stride = std::max<std::size_t>(1, RowCount(pieces) / kSampledDifferences);
  std::vector<double> differences, levels;
  for (const Piece& piece : pieces) {
    for (std::size_t row = piece.begin; row + width <= piece.end; row += stride) {
      base::Poll();
      const double* x = &samples.x[variable][row];
      differences.push_back(Difference(DifferenceWeights({&samples.t[row], width}), x, width));
      levels.push_back(std::abs(width > 2 ? LevelAt(x + width / 2) : x[0]));
    }
  }
  NoiseFit best = FitScale({1, 0}, differences, levels);
  best.deviance -=
      kLevelEvidence * std::max(1.0, kDifferencesForAnError / static_cast<double>(stride));
  std::vector<double> sorted = levels;
  const double high = Quantile(sorted, kHighLevel);
  for (const double floor : kFloors) {
    if (high == 0 || best.noise.floor == 0) break;
    const NoiseFit fit = FitScale({floor, 1 / high}, differences, levels);
    // Noise that would flip the sign of readings is no instrument's, but the signal's own pulses.
    if (fit.deviance < best.deviance && kOutlier * fit.noise.share < 1) best = fit;
  }
  best.noise.floor = std::max(best.noise.floor, kLeastFloor * best.noise.share * high);
  return best.noise;
}

// The stretches over which no held input changes. The row of a change ends one and starts the next.
std::vector<Piece> Holds(const Samples& samples, std::span<const Piece> pieces) {
  std::vector<Piece> holds = ApplyCuts(pieces, samples.ChangesOfHeldInputs(pieces));
  for (Piece& hold : holds) hold.end = std::min(hold.end + 1, PieceOf(pieces, hold.begin).end);
  return holds;
}

std::size_t StencilCount(std::span<const Piece> pieces, std::size_t width) {
  std::size_t count = 0;
  for (const Piece& piece : pieces) count += std::max(piece.size() + 1, width) - width;
  return count;
}

Noise Rescaled(const Samples& samples, std::span<const Piece> pieces, int variable, Noise noise) {
  if (noise.floor == 0 || StencilCount(pieces, kStencil) == 0) return noise;
  double squares = 0;
  for (const Piece& piece : pieces) {
    const double* middle = samples.x[variable].data() + piece.begin;
    for (const double d : Roughness(samples, piece, variable)) {
      const double score =
          d / (noise.share == 0 ? noise.floor : noise.At(LevelAt(middle++ + kStencil / 2)));
      squares += std::min(score * score, kOutlier * kOutlier);
    }
  }
  const double scale = std::max(
      kLeastRescale, std::sqrt(squares / static_cast<double>(StencilCount(pieces, kStencil))));
  return {scale * noise.floor, scale * noise.share};
}

}  // namespace

std::array<double, kStencil> DifferenceWeights(std::span<const double> t) {
  std::array<double, kStencil> weights = {};
  const double scale = 1 / (t.back() - t.front());
  double square = 0;
  for (std::size_t i = 0; i < t.size(); ++i) {
    double product = 1;
    for (std::size_t j = 0; j < t.size(); ++j) product *= i == j ? 1 : (t[i] - t[j]) * scale;
    weights[i] = 1 / product;
    square += weights[i] * weights[i];
  }
  if (!std::isfinite(square)) return {};
  const double norm = 1 / std::sqrt(square);
  for (double& weight : weights) weight *= norm;
  return weights;
}

std::vector<double> Roughness(const Samples& samples, const Piece& piece, int variable) {
  std::vector<double> differences(std::max(piece.size() + 1, kStencil) - kStencil);
  const double* x = &samples.x[variable][piece.begin];
  if (samples.IsEven(piece)) {
    const auto weights = DifferenceWeights({{0, 1, 2, 3, 4, 5, 6}});
#pragma omp simd
    for (std::size_t i = 0; i < differences.size(); ++i)
      differences[i] = Difference(weights, x + i);
    return differences;
  }
  for (std::size_t i = 0; i < differences.size(); ++i) {
    base::Poll();
    differences[i] = Difference(DifferenceWeights({&samples.t[piece.begin + i], kStencil}), x + i);
  }
  return differences;
}

Noise MedianNoise(const Samples& samples, std::span<const Piece> pieces, int variable) {
  const std::vector<Piece> holds = Holds(samples, pieces);
  Noise noise;
  if (StencilCount(holds, kStencil) >= kFewestDifferences) {
    noise = FitNoise(samples, holds, variable, kStencil);
  } else {
    const std::vector<Piece> spans = Spans(pieces);
    noise = FitNoise(samples, spans, variable,
                     std::min(kStencil, std::ranges::max(spans, {}, &Piece::size).size()));
    std::size_t width = kStencil;
    while (width > 2 && StencilCount(holds, width) < kFewestDifferences) --width;
    if (width > 2) {
      const auto [mean, deviation] = SpreadOf(samples.x[variable], pieces);
      noise =
          std::ranges::min(noise, FitNoise(samples, holds, variable, width), {},
                           [level = std::hypot(mean, deviation)](Noise n) { return n.At(level); });
    }
  }
  if (variable < samples.states)
    noise.floor = std::max(noise.floor, RoundingNoise(samples.x[variable], pieces));
  return noise;
}

std::vector<ColumnNoise> EstimateNoise(const Samples& samples, std::span<const Piece> pieces,
                                       int count) {
  // A few dozen roundings of the column's own size.
  constexpr double kLostDigits = 45 * std::numeric_limits<double>::epsilon();
  std::vector<ColumnNoise> columns;
  const std::vector<Piece> holds = Holds(samples, pieces);
  for (int v = 0; v < count; ++v) {
    Noise noise =
        samples.IsHeld(v) ? Noise() : Rescaled(samples, holds, v, MedianNoise(samples, pieces, v));
    if (const auto hidden = samples.hidden_noise.find(samples.names[v]);
        hidden != samples.hidden_noise.end()) {
      noise = {hidden->second};
    }
    const auto [mean, deviation] = SpreadOf(samples.x[v], pieces);
    const double level = std::hypot(mean, deviation);
    const double least = std::max(kLeastNoise * deviation, kLostDigits * std::abs(mean));
    if (noise.At(level) < least) noise.share = 0;
    noise.floor = std::max(noise.floor, least);
    columns.push_back({noise, noise.At(level), mean, deviation});
  }
  return columns;
}

}  // namespace malkus::identify
