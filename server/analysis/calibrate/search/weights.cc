#include "server/analysis/calibrate/search/weights.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "server/analysis/calibrate/search/likelihood.h"

namespace malkus::calibrate {
namespace {

// A model that misses a value by more than a factor of ten says nothing of its noise.
constexpr double kLeastLevel = 0.1;
// Residuals below this share of the spread are what another solver, or rounding, left in the data.
constexpr double kExactShare = 1e-4;
// A white sequence of n has a correlation of about 1/√n, and passes so many of those 1 time in 160.
constexpr double kDeviationsOfCorrelation = 2.5;
// Caution counts this many further residuals, of that share of the spread.
constexpr double kImaginedResiduals = 2;
constexpr double kImaginedShare = 0.1;
// It also allows for this much redundancy. More is a model that has strayed, and must still learn.
constexpr double kMostCaution = 4;
// A sawtooth's jump is 3.5 spreads, and a square wave's 2.
constexpr double kSpreadsOfFarRow = 1.5;
constexpr std::size_t kRowsForEachFarRow = 5;

// 0 for a measurement that says nothing, since both it and the model are zero.
double LevelOf(const Problem& problem, double value, double fitted) {
  if (problem.noise != Noise::kRelative) return 1;
  return std::max(std::abs(fitted), kLeastLevel * std::abs(value));
}

// Of a channel, in units of the level.
double SizeOf(const Simulator& simulator, int channel) {
  return simulator.problem().noise == Noise::kRelative ? 1 : simulator.channels()[channel].size;
}

double SpreadOf(const Simulator& simulator, int channel) {
  return simulator.problem().noise == Noise::kRelative ? 1 : simulator.channels()[channel].spread;
}

double LargestRtol(const Problem& problem) {
  double rtol = 0;
  for (const Experiment& each : problem.experiments) rtol = std::max(rtol, each.options.rtol);
  return rtol;
}

// With the data's own levels.
void SetWeights(const Simulator& simulator, std::span<const double> deviations, Fit& fit) {
  const Problem& problem = simulator.problem();
  for (std::size_t e = 0; e < fit.tracks.size(); ++e) {
    const std::vector<Measurement>& all = problem.experiments[e].record.measurements;
    fit.tracks[e].weights.resize(std::ssize(all));
    for (Index i = 0; const auto& [row, column, channel, value, noise] : all) {
      const double level = LevelOf(problem, value, value);
      fit.tracks[e].weights[i++] = level > 0 ? 1 / (level * deviations[channel]) : 0;
    }
  }
  // A defect as large as the noise is free. With less slack, a switch that a trial only grazes
  // would outweigh all that the step gains.
  fit.slack = std::numeric_limits<double>::infinity();
  for (int c = 0; c < problem.channels; ++c)
    fit.slack = std::min(fit.slack, deviations[c] / SizeOf(simulator, c));
  fit.slack = std::max(fit.slack, 10 * LargestRtol(problem));
}

}  // namespace

double Residuals::redundancy() const {
  const double r = std::clamp(correlation, 0.0, 1.0);
  return std::clamp((1 + r) / (1 - r), 1.0, std::max(1.0, static_cast<double>(count)));
}

bool Residuals::are_correlated() const {
  // A fit takes about 2/n out of the correlation of n residuals.
  const auto n = static_cast<double>(count);
  return !is_exact && correlation > 0 &&
         (correlation + 2 / n) * std::sqrt(n) > kDeviationsOfCorrelation;
}

std::vector<Residuals> DescribeResiduals(const Simulator& simulator, const Fit& fit) {
  const Problem& problem = simulator.problem();
  struct Last {
    int experiment = -1;
    double residual = 0;
    double step = 0;
    double sum_of_steps = 0;
  };
  std::vector<Residuals> all(problem.channels);
  std::vector<Last> lasts(problem.channels);
  ForEachFitted(problem, fit, [&](int e, int, const Measurement& each, double fitted) {
    const double level = LevelOf(problem, each.value, fitted);
    if (level == 0) return;
    Residuals& to = all[each.channel];
    Last& last = lasts[each.channel];
    const double residual = (fitted - each.value) / level;
    const double step = last.experiment == e ? residual - last.residual : 0;
    ++to.count;
    to.sum_of_squares += residual * residual;
    to.unexplained += (fitted - each.value) * (fitted - each.value);
    if (last.experiment == e) to.correlation += residual * last.residual;
    to.correlation_of_steps += step * last.step;
    last = {e, residual, step, last.sum_of_steps + step * step};
  });
  for (int c = 0; Residuals & each : all) {
    const auto share = [](double part, double whole) { return whole > 0 ? part / whole : 0; };
    const auto count = static_cast<double>(each.count);
    each.correlation = share(each.correlation, each.sum_of_squares);
    each.correlation_of_steps = share(each.correlation_of_steps, lasts[c].sum_of_steps);
    each.unexplained = share(each.unexplained, count * std::pow(simulator.channels()[c].spread, 2));
    each.is_exact =
        each.sum_of_squares <= count * std::pow(kExactShare * SpreadOf(simulator, c), 2);
    ++c;
  }
  return all;
}

void WeighByData(const Simulator& simulator, Fit& fit) {
  std::vector<double> deviations;
  for (int c = 0; c < simulator.problem().channels; ++c)
    deviations.push_back(SpreadOf(simulator, c));
  if (simulator.problem().noise == Noise::kCommon)
    std::ranges::fill(deviations, std::ranges::max(deviations));
  SetWeights(simulator, deviations, fit);
}

void WeighWithCaution(const Simulator& simulator, Fit& fit) {
  std::vector<double> deviations;
  for (int c = 0; const Residuals& each : DescribeResiduals(simulator, fit)) {
    const double imagined =
        kImaginedResiduals * std::pow(kImaginedShare * SpreadOf(simulator, c++), 2);
    deviations.push_back(
        std::sqrt((std::min(each.redundancy(), kMostCaution) * each.sum_of_squares + imagined) /
                  (static_cast<double>(each.count) + kImaginedResiduals)));
  }
  SetWeights(simulator, deviations, fit);
}

void DiscountFarRows(const Simulator& simulator, Fit& fit) {
  std::vector<double*> far;
  std::size_t count = 0;
  ForEachFitted(simulator.problem(), fit,
                [&](int e, int i, const Measurement& each, double fitted) {
                  ++count;
                  double& weight = fit.tracks[e].weights[i];
                  const double miss = std::abs(fitted - each.value);
                  if (miss > kSpreadsOfFarRow * simulator.channels()[each.channel].spread &&
                      weight * miss > 1)
                    far.push_back(&weight);
                });
  if (kRowsForEachFarRow * far.size() > count) return;
  for (double* const weight : far) *weight = 0;
}

double WeighByLikelihood(const Simulator& simulator, Fit& fit) {
  const Problem& problem = simulator.problem();
  if (problem.is_stated()) {
    fit.weighing = Fit::Weighing::kAsStated;
    for (Fit::Track& each : fit.tracks) each.weights = each.segments[0].deviations.cwiseInverse();
    return 0;
  }
  const std::vector<Residuals> all = DescribeResiduals(simulator, fit);
  Residuals pooled;
  for (const Residuals& each : all) {
    pooled.count += each.count;
    pooled.sum_of_squares += each.sum_of_squares;
  }
  std::vector<double> deviations;
  for (int c = 0; c < problem.channels; ++c) {
    const Residuals& of = problem.noise == Noise::kCommon ? pooled : all[c];
    // Nothing is known better than the solver computes it.
    deviations.push_back(std::max(std::sqrt(of.sum_of_squares / std::max<double>(1, of.count)),
                                  LargestRtol(problem) * SizeOf(simulator, c)));
  }
  // A channel with no more measurements than there are quantities could be fitted exactly, and
  // would then seem to have no noise. It is taken to be as noisy as the best of the others, at
  // least.
  const auto is_scant = [&](int c) { return all[c].count <= fit.values.size(); };
  double share = std::numeric_limits<double>::infinity();
  for (int c = 0; c < problem.channels; ++c) {
    if (!is_scant(c)) share = std::min(share, deviations[c] / SizeOf(simulator, c));
  }
  if (std::isinf(share)) {
    double sum = 0;
    for (int c = 0; c < problem.channels; ++c)
      sum += std::pow(deviations[c] / SizeOf(simulator, c), 2);
    share = std::sqrt(sum / problem.channels);
  }
  for (int c = 0; c < problem.channels && problem.noise != Noise::kCommon; ++c) {
    if (is_scant(c)) deviations[c] = std::max(deviations[c], share * SizeOf(simulator, c));
  }
  if (problem.noise == Noise::kCommon) std::ranges::fill(deviations, std::ranges::max(deviations));
  std::vector<VectorXd> before;
  for (const Fit::Track& each : fit.tracks) before.push_back(each.weights);
  SetWeights(simulator, deviations, fit);
  double least = std::numeric_limits<double>::infinity();
  double most = 0;
  ForEachFitted(problem, fit, [&](int e, int i, const Measurement& each, double fitted) {
    const double level = LevelOf(problem, each.value, fitted);
    const double weight = fit.tracks[e].weights[i] =
        level > 0 ? 1 / (level * deviations[each.channel]) : 0;
    if (weight == 0) return;
    least = std::min(least, before[e][i] / weight);
    most = std::max(most, before[e][i] / weight);
  });
  return most > 0 ? 1 - least / most : 0;
}

double NegativeLogLikelihood(const Problem& problem, const Fit& fit) {
  if (problem.is_stated()) return NegativeLogOfStatedLikelihood(problem, fit);
  double sum = SumOfSquares(problem, fit) / 2;
  ForEachFitted(problem, fit, [&](int e, int i, const Measurement&, double) {
    const double weight = fit.tracks[e].weights[i];
    if (weight > 0) sum += std::log(std::sqrt(2 * std::numbers::pi) / weight);
  });
  return sum;
}

double NegativeLogPosterior(const Problem& problem, const Fit& fit) {
  return NegativeLogLikelihood(problem, fit) + NegativeLogPrior(problem, fit.values).value_or(0);
}

}  // namespace malkus::calibrate
