#include "server/analysis/calibrate/uncertainty/serial_noise.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "server/base/poll.h"

namespace malkus::calibrate {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;

// The prior: white noise, a pure process, or both together. Within each of the last two, the
// logarithm of τ is uniform up to this many gaps, and beyond that the correlation is. The residuals
// never rule out a memory as long as the record, which would otherwise widen every interval.
constexpr double kLongMemory = 25;
constexpr double kChanceOfWhite = 0.5;
constexpr double kChanceOfPure = 0.4;
constexpr double kChanceOfBoth = 0.1;
// The columns of one experiment tend to be alike in that: this many of them go with the rest.
constexpr double kSharedChance = 0.95;
constexpr double kMixedShares[] = {0.9, 0.6, 0.3, 0.1, 0.03};
// A standard error goes as τ at most, so the nearest of a grid with this ratio is within 14 %.
constexpr double kRatioOfPure = 1.3;
constexpr double kRatioOfBoth = 2;
// In typical gaps. With less, neighbours correlate by under 0.06.
constexpr double kShortestMemory = 0.35;
// Noise may remember for longer than a short record lasts.
constexpr double kMemoryAlwaysTried = 15;
constexpr int kMostMemories = 60;
constexpr double kUnlikely = 1e-4;
constexpr Index kChunk = 512;

// exp(-gap/τ). Most records have one gap throughout.
class Decay {
 public:
  explicit Decay(double memory) : memory_(memory) {}

  double operator()(double gap) {
    if (!(std::abs(gap - gap_) <= 1e-6 * gap_) || std::isinf(gap_))
      value_ = std::exp(-(gap_ = gap) / memory_);
    return value_;
  }

 private:
  double memory_;
  double gap_ = -1;
  double value_ = 0;
};

std::vector<Scenario> Prior(const NoiseSeries& series) {
  std::vector<double> gaps;
  double longest = 0;
  for (double length = 0; const double gap : series.gaps) {
    length = std::isinf(gap) ? 0 : length + gap;
    longest = std::max(longest, length);
    if (length > 0 && gap > 0) gaps.push_back(gap);
  }
  std::vector<Scenario> scenarios = {{kChanceOfWhite, 0, 1}};
  if (gaps.empty()) return scenarios;
  const auto median = gaps.begin() + std::ssize(gaps) / 2;
  std::ranges::nth_element(gaps, median);
  const double shortest = kShortestMemory * *median;
  longest = std::max(longest, kMemoryAlwaysTried * *median);
  const auto add = [&](double chance, double share, double ratio) {
    const double range = std::log(longest / shortest);
    const int count = std::clamp(static_cast<int>(range / std::log(ratio)) + 1, 1, kMostMemories);
    double total = 0;
    for (int i = 0; i < count; ++i) {
      const double memory = shortest * std::exp(range * (i + 0.5) / count);
      scenarios.push_back({1 / (1 + memory / (kLongMemory * *median)), share, memory});
      total += scenarios.back().probability;
    }
    for (Scenario& each : std::span(scenarios).last(count)) each.probability *= chance / total;
  };
  add(kChanceOfPure, 1, kRatioOfPure);
  for (const double share : kMixedShares)
    add(kChanceOfBoth / std::size(kMixedShares), share, kRatioOfBoth);
  return scenarios;
}

// The lower half of AᵀΣ⁻¹A for σ = 1, where A has a column of `rows` for each residual. A Kalman
// filter whitens them. Returns log det Σ.
double Whiten(const Eigen::VectorXd& gaps, const MatrixXd& rows, const Scenario& scenario,
              MatrixXd& gram) {
  const Index width = rows.rows();
  gram.setZero(width, width);
  MatrixXd innovations(width, std::min(kChunk, rows.cols()));
  Eigen::VectorXd state = Eigen::VectorXd::Zero(width);
  Decay decay(scenario.memory);
  double doubt = 0;  // The variance of the state.
  double log_determinant = 0;
  double determinant = 1;
  for (Index first = 0; first < rows.cols(); first += kChunk) {
    base::Poll();
    const Index count = std::min(kChunk, rows.cols() - first);
    for (Index i = 0; i < count; ++i) {
      const double phi = decay(gaps[first + i]);
      doubt = scenario.share + phi * phi * (doubt - scenario.share);
      const double variance = std::max(doubt + (1 - scenario.share), 1e-12);
      const double gain = doubt / variance;
      const double scale = 1 / std::sqrt(variance);
      for (Index j = 0; j < width; ++j) {
        const double innovation = rows(j, first + i) - phi * state[j];
        state[j] = phi * state[j] + gain * innovation;
        innovations(j, i) = scale * innovation;
      }
      doubt *= 1 - gain;
      if ((determinant *= variance) < 1e-200)
        log_determinant += std::log(std::exchange(determinant, 1));
    }
    gram.selfadjointView<Eigen::Lower>().rankUpdate(innovations.leftCols(count));
  }
  return log_determinant + std::log(determinant);
}

}  // namespace

SerialNoise InferNoise(const NoiseSeries& series, const MatrixXd& others) {
  const Index k = series.slopes.cols();
  SerialNoise noise{static_cast<double>(series.residuals.size()) - series.slopes.squaredNorm(),
                    Prior(series)};
  // The fit has taken up all of the residuals, so their weights are all that is known.
  if (noise.freedom < 0.9) return {1, {{1, 0, 1, 1}}};
  MatrixXd rows(k + 1, series.residuals.size());
  rows << series.slopes.transpose(), series.residuals.transpose();
  std::vector<double> scores;
  MatrixXd gram;
  double best = -HUGE_VAL;
  for (Scenario& each : noise.scenarios) {
    // Scores have one peak as the memory grows.
    const std::size_t done = scores.size();
    if (done > 2 && (&each)[-2].share == each.share && scores[done - 1] <= scores[done - 2] &&
        scores[done - 1] < best + 2 * std::log(kUnlikely)) {
      scores.push_back(-HUGE_VAL);
      continue;
    }
    const double log_determinant = Whiten(series.gaps, rows, each, gram);
    const Eigen::LLT<MatrixXd> normal(gram.topLeftCorner(k, k) + others);
    const double explained =
        normal.matrixL().solve(gram.bottomLeftCorner(1, k).transpose()).squaredNorm();
    each.variance = std::max(gram(k, k) - explained, 1e-12 * gram(k, k) + 1e-300) / noise.freedom;
    const double score = std::log(each.probability) - log_determinant / 2 -
                         normal.matrixLLT().diagonal().array().log().sum() -
                         noise.freedom / 2 * std::log(each.variance);
    scores.push_back(normal.info() == Eigen::Success || scores.empty() ? score : -HUGE_VAL);
    best = std::max(best, scores.back());
  }
  for (std::size_t i = 0; i < scores.size(); ++i)
    noise.scenarios[i].probability = std::exp(scores[i] - best);
  std::erase_if(noise.scenarios, [](const Scenario& each) { return each.probability < kUnlikely; });
  double total = 0;
  for (const Scenario& each : noise.scenarios) total += each.probability;
  for (Scenario& each : noise.scenarios) each.probability /= total;
  return noise;
}

// Each series is white with a chance that all share, and that is either high or low.
void PoolEvidence(std::span<SerialNoise> all) {
  const auto white_of = [](const SerialNoise& each) {
    const Scenario& first = each.scenarios[0];
    return std::clamp(first.share == 0 ? first.probability : 0, kUnlikely, 1 - kUnlikely);
  };
  const auto evidence_of = [&](const SerialNoise& each) {
    const double lean = (2 * kSharedChance - 1) * (2 * white_of(each) - 1);
    return std::log((1 + lean) / (1 - lean));
  };
  double evidence = 0;
  for (const SerialNoise& each : all) evidence += evidence_of(each);
  for (SerialNoise& each : all) {
    const double lean = (2 * kSharedChance - 1) * std::tanh((evidence - evidence_of(each)) / 2);
    double total = 0;
    for (Scenario& one : each.scenarios)
      total += one.probability *= 1 + (one.share == 0 ? lean : -lean);
    for (Scenario& one : each.scenarios) one.probability /= total;
  }
}

// With f_i = Σ_{j<i} exp(-(t_i - t_j)/τ) q_j, the terms off the diagonal are Σ q_i f_iᵀ and its
// transpose.
MatrixXd CovarianceUnder(const NoiseSeries& series, const Scenario& scenario) {
  const MatrixXd& q = series.slopes;
  MatrixXd half = MatrixXd::Zero(q.cols(), q.cols());
  MatrixXd filtered(q.cols(), std::min(kChunk, q.rows()));
  Eigen::VectorXd f = Eigen::VectorXd::Zero(q.cols());
  Decay decay(scenario.memory);
  for (Index first = 0; first < q.rows(); first += kChunk) {
    base::Poll();
    const Index count = std::min(kChunk, q.rows() - first);
    for (Index i = 0; i < count; ++i) {
      const double phi = decay(series.gaps[first + i]);
      for (Index j = 0; j < q.cols(); ++j) {
        filtered(j, i) = scenario.share * phi * f[j] + q(first + i, j) / 2;
        f[j] = phi * f[j] + q(first + i, j);
      }
    }
    half.noalias() += filtered.leftCols(count) * q.middleRows(first, count);
  }
  return scenario.variance * (half + half.transpose());
}

}  // namespace malkus::calibrate
