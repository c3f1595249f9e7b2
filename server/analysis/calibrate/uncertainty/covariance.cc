#include "server/analysis/calibrate/uncertainty/covariance.h"

#include <Eigen/QR>
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "server/analysis/calibrate/search/linearisation.h"
#include "server/analysis/calibrate/search/weights.h"
#include "server/analysis/calibrate/uncertainty/serial_noise.h"
#include "server/base/poll.h"

namespace malkus::calibrate {
namespace {

// Slopes that others match to this share are the same but for the solver's error. Those that are
// matched almost as well get a wide interval, and its profile then decides.
constexpr double kCollinear = 1e-7;
// A quantity with less than this part in such a match has it only by that error.
constexpr double kLeastPart = 1e-3;
constexpr Index kRowsForExcess = 20;
// A residual that the fit has taken more out of says little of its error.
constexpr double kLeastKept = 0.7;
constexpr int kDraws = 256;
constexpr double kTails = 0.05;

// Columns of R that are independent, and enough to match all others.
struct Basis {
  std::vector<Index> columns;
  MatrixXd inverse;  // R restricted to them, times this, has orthonormal columns.
  std::vector<bool> is_redundant;
};

Basis BasisOf(const MatrixXd& r, const std::vector<bool>& held) {
  Eigen::VectorXd scales = r.colwise().stableNorm();
  for (Index j = 0; j < scales.size(); ++j)
    scales[j] = held[j] || scales[j] < 1e-300 ? 0 : 1 / scales[j];
  Eigen::ColPivHouseholderQR<MatrixXd> qr(r * scales.asDiagonal());
  const Index rank = qr.setThreshold(kCollinear).rank();
  const auto& order = qr.colsPermutation().indices();
  const auto top = qr.matrixR().topLeftCorner(rank, rank).triangularView<Eigen::Upper>();
  Basis basis{{order.begin(), order.begin() + rank},
              top.solve(MatrixXd::Identity(rank, rank)),
              std::vector(r.cols(), true)};
  const MatrixXd matches = basis.inverse * qr.matrixR().topRightCorner(rank, r.cols() - rank);
  for (Index i = 0; i < rank; ++i) {
    basis.is_redundant[order[i]] = matches.row(i).norm() > kLeastPart;
    basis.inverse.row(i) *= scales[order[i]];
  }
  return basis;
}

// One for each channel, or one for all if they have the same noise. `to_white` has a row for each
// quantity.
std::vector<NoiseSeries> SeriesOf(const Problem& problem, const Fit& fit,
                                  const Linearisation& linear, const MatrixXd& to_white) {
  const auto counts = [&](int e, int i, const Measurement& each, double fitted) {
    return fit.tracks[e].weights[i] > 0 && !IsGiven(problem.experiments[e], each, fitted);
  };
  std::vector<Index> next(problem.channels + 1);  // Where each channel's residuals go.
  ForEachFitted(problem, fit, [&](int e, int i, const Measurement& each, double fitted) {
    next[each.channel + 1] += counts(e, i, each, fitted) ? 1 : 0;
  });
  const bool is_pooled = problem.noise == Noise::kCommon;
  if (is_pooled) std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<NoiseSeries> all;
  for (const Index count : std::span(next).subspan(is_pooled ? problem.channels : 1))
    all.push_back({VectorXd(count), MatrixXd(count, to_white.cols()), VectorXd(count),
                   std::vector<Index>(count)});
  if (!is_pooled) std::ranges::fill(next, 0);

  int experiment = -1;
  Index end_row = 0;
  MatrixXd slopes;
  std::vector<double> last;
  ForEachFitted(problem, fit, [&](int e, int i, const Measurement& each, double fitted) {
    const Experiment& of = problem.experiments[e];
    if (std::exchange(experiment, e) != e) {
      MatrixXd own(std::ssize(of.uses), to_white.cols());
      for (Index j = 0; j < own.rows(); ++j) own.row(j) = to_white.row(of.uses[j].quantity);
      slopes = linear.Jacobian(e, fit.tracks[e]) * own;
      end_row += std::ssize(of.record.times);
      last.assign(problem.channels, -std::numeric_limits<double>::infinity());
    }
    if (!counts(e, i, each, fitted)) return;
    NoiseSeries& to = all[is_pooled ? 0 : each.channel];
    const Index row = next[each.channel]++;
    const double t = of.record.times[each.row];
    to.gaps[row] = t - std::exchange(last[each.channel], t);
    to.slopes.row(row) = slopes.row(i);
    to.residuals[row] = fit.tracks[e].weights[i] * (fitted - each.value);
    to.rows[row] = end_row - std::ssize(of.record.times) + each.row;
  });
  return all;
}

// Of the quantities, given the covariance of the white coordinates.
VectorXd VariancesOf(const MatrixXd& to_white, const MatrixXd& white) {
  return (to_white * white).cwiseProduct(to_white).rowwise().sum();
}

// How much more each quantity varies than the noise model says, because errors are larger where
// they matter, or shared by the columns of a row. It is the ratio of White's sandwich, with the
// rows as clusters and each residual as it would be if its own were left out of the fit, to the
// same with the residuals' mean square. Few rows cannot tell.
VectorXd ExcessVariances(std::span<const NoiseSeries> all, const MatrixXd& to_white) {
  Index rows = 0;
  for (const NoiseSeries& each : all) {
    for (const Index row : each.rows) rows = std::max(rows, row + 1);
  }
  const Index rank = to_white.cols();
  if (rows < kRowsForExcess) return VectorXd::Ones(to_white.rows());
  MatrixXd pulls = MatrixXd::Zero(rows, rank);
  MatrixXd expected = MatrixXd::Zero(rank, rank);
  for (const auto& [gaps, slopes, residuals, places] : all) {
    base::Poll();
    const Eigen::ArrayXd kept = (1 - slopes.rowwise().squaredNorm().array()).max(kLeastKept);
    for (Index i = 0; i < residuals.size(); ++i)
      pulls.row(places[i]) += residuals[i] / kept[i] * slopes.row(i);
    expected += residuals.squaredNorm() / std::max(kept.sum(), 1.0) * slopes.transpose() * slopes;
  }
  const VectorXd found = VariancesOf(to_white, pulls.transpose() * pulls);
  return found.cwiseQuotient(VariancesOf(to_white, expected).cwiseMax(1e-300)).cwiseMax(1);
}

double NormalTails(double z) { return std::erfc(z / std::numbers::sqrt2); }

// The x in [low, high] at which a falling function is `level`.
double WhereFallsTo(double level, double low, double high, const auto& function) {
  for (int i = 0; i < 16; ++i) {
    const double middle = std::midpoint(low, high);
    (function(middle) > level ? low : high) = middle;
  }
  return std::midpoint(low, high);
}

// How much larger than its estimate a variance may be: ν/χ²_ν at kDraws even probabilities, by
// Wilson and Hilferty's cube.
std::vector<double> Inflations(double freedom) {
  static const std::vector<double> normal = [] {
    std::vector<double> quantiles;
    for (int i = 0; i < kDraws; ++i)
      quantiles.push_back(WhereFallsTo((2 * i + 1.0) / kDraws, -4, 4, NormalTails));
    return quantiles;
  }();
  const double v = 2 / (9 * freedom);
  std::vector<double> inflations;
  for (const double z : normal)
    inflations.push_back(std::pow(std::max(1 - v + z * std::sqrt(v), 0.05), -3));
  return inflations;
}

// Of a mixture of normal distributions with these variances. Newton's method rises to it, since the
// tails are convex.
double HalfWidth(const VectorXd& variances) {
  const Eigen::ArrayXd scales = variances.array().max(1e-300).rsqrt();
  double width = 0;
  for (double step = 1; step > 1e-3 * width; width += step) {
    double tails = 0;
    double density = 0;
    for (const double scale : scales) {
      tails += NormalTails(width * scale);
      density += scale * std::exp(-std::pow(width * scale, 2) / 2);
    }
    step = (tails - kTails * kDraws) / (density * std::sqrt(2 / std::numbers::pi));
  }
  return width;
}

// The quantities' variances over a sample of what the noise may be like: a column for each draw.
struct Sample {
  MatrixXd estimated;
  MatrixXd inflated;          // With the doubt of σ too.
  MatrixXd mean;              // The covariance of the white coordinates.
  std::mt19937_64 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): results must repeat.

  void Add(const NoiseSeries& series, const SerialNoise& noise, const MatrixXd& to_white) {
    std::vector<double> inflations = Inflations(noise.freedom);
    std::vector<int> draws(kDraws);
    std::iota(draws.begin(), draws.end(), 0);
    std::ranges::shuffle(inflations, random);
    std::ranges::shuffle(draws, random);
    double reached = 0;
    for (int i = 0; const Scenario& each : noise.scenarios) {
      reached += each.probability * kDraws;
      if (i + 0.5 > reached) continue;
      const MatrixXd white = CovarianceUnder(series, each);
      const VectorXd variances = VariancesOf(to_white, white);
      for (; i < kDraws && i + 0.5 <= reached; ++i) {
        mean += white / kDraws;
        estimated.col(draws[i]) += variances;
        inflated.col(draws[i]) += inflations[i] * variances;
      }
    }
  }
};

Fit WithExpectedWeights(Fit fit) {
  fit.weighing = Fit::Weighing::kExpected;
  return fit;
}

// If the weights are exact and the errors independent.
Covariance TextbookCovariance(const MatrixXd& to_white, const std::vector<bool>& is_redundant,
                              const std::vector<bool>& held, int channels) {
  Covariance covariance{.matrix = to_white * to_white.transpose(),
                        .drifts = std::vector<double>(channels)};
  covariance.follows = covariance.matrix;
  for (Index j = 0; j < to_white.rows(); ++j) {
    const double variance = covariance.matrix(j, j);
    if (variance > 0) covariance.follows.col(j) /= variance;
    const double error = held[j] || is_redundant[j] ? 0 : std::sqrt(variance);
    covariance.entries.push_back({is_redundant[j], error, kDeviationsOfInterval * error, error});
  }
  return covariance;
}

}  // namespace

Covariance CovarianceOf(const Simulator& simulator, const Fit& fit, const std::vector<bool>& held) {
  const Problem& problem = simulator.problem();
  const Index total = fit.values.size();
  const Linearisation linear = problem.is_stated()
                                   ? Linearisation(problem, WithExpectedWeights(fit))
                                   : Linearisation(problem, fit);
  MatrixXd r = linear.triangle().topLeftCorner(total, total);
  for (Index j = 0; const bool is_idle : AreIdle(simulator, fit)) r.col(j++) *= is_idle ? 0 : 1;
  const Basis basis = BasisOf(r, held);
  // One that is held at a bound may still undo a change of another.
  const std::vector<bool> none(total, false);
  const std::vector<bool> is_redundant =
      held == none ? basis.is_redundant : BasisOf(r, none).is_redundant;
  const Index rank = std::ssize(basis.columns);
  MatrixXd to_white = MatrixXd::Zero(total, rank);
  for (Index i = 0; i < rank; ++i) to_white.row(basis.columns[i]) = basis.inverse.row(i);
  Covariance covariance = TextbookCovariance(to_white, is_redundant, held, problem.channels);
  if (problem.is_stated()) return covariance;

  const std::vector<NoiseSeries> all = SeriesOf(problem, fit, linear, to_white);
  const std::vector<Residuals> channels = DescribeResiduals(simulator, fit);
  const auto told_by = [&](std::size_t c) -> MatrixXd {
    return all[c].slopes.transpose() * all[c].slopes;
  };
  MatrixXd of_defects = MatrixXd::Identity(rank, rank);
  MatrixXd told = MatrixXd::Zero(rank, rank);
  for (std::size_t c = 0; c < all.size(); ++c) {
    of_defects -= told_by(c);
    told += told_by(c) / channels[c].redundancy();
  }
  if (!fit.has_nodes()) of_defects.setZero();
  // The solver's error is smooth, so at the worst all of it goes into one estimate.
  MatrixXd given = of_defects + SolverError(problem, fit) * MatrixXd::Identity(rank, rank);
  if (fit.has_nodes()) {
    // So does the way to the optimum that rough ground has kept the search from going.
    const VectorXd way = (r * to_white).transpose() * linear.triangle().topRightCorner(total, 1);
    given += way * way.transpose();
  }
  const MatrixXd alone = VariancesOf(to_white, given).replicate(1, kDraws);
  Sample sample{alone, alone, given};
  std::vector<SerialNoise> noises;
  for (std::size_t c = 0; c < all.size(); ++c)
    noises.push_back(
        InferNoise(all[c], of_defects + (told - told_by(c) / channels[c].redundancy())));
  PoolEvidence(noises);
  for (std::size_t c = 0; const SerialNoise& noise : noises) {
    sample.Add(all[c], noise, to_white);
    double& drift = covariance.drifts[c++];
    for (const Scenario& each : noise.scenarios)
      drift += each.share > 0 && each.share < 1 ? each.probability : 0;
  }
  // Channels that differ only in their size would look like that when pooled.
  if (std::ssize(all) != problem.channels) covariance.drifts.assign(problem.channels, 0);

  const VectorXd excess = ExcessVariances(all, to_white).cwiseSqrt();
  const MatrixXd widened = excess.asDiagonal() * to_white;
  covariance.matrix = widened * sample.mean * widened.transpose();
  for (Index j = 0; j < total; ++j) {
    base::Poll();
    Covariance::Entry& entry = covariance.entries[j];
    if (held[j] || entry.is_redundant) continue;
    VectorXd variances = sample.estimated.row(j);
    std::nth_element(variances.begin(), variances.begin() + kDraws / 2, variances.end());
    entry.std_error = excess[j] * std::sqrt(variances[kDraws / 2]);
    entry.half_width = excess[j] * HalfWidth(sample.inflated.row(j));
  }
  return covariance;
}

}  // namespace malkus::calibrate
