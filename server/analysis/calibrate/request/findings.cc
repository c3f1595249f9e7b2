#include "server/analysis/calibrate/request/findings.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/analysis/calibrate/search/likelihood.h"
#include "server/analysis/calibrate/search/weights.h"
#include "server/base/messages.h"

namespace malkus::calibrate {
namespace {

using absl::StrFormat;

// A nominal value is evaluated wherever it lies.
std::string PlaceAtBound(const Quantity& of, double value) {
  const std::string bound = StrFormat("%g", std::clamp(value, of.lower, of.upper));
  return bound == StrFormat("%g", value)
             ? StrFormat("%s is at its bound, %s", of.name, bound)
             : StrFormat("%s is %g, outside its bounds", of.name, value);
}

// Steps between residuals that drift at random have a correlation of (r - 1)/2, give or take 1/√n.
// So many of those away from it, the residuals are a smooth curve, with or without noise on it.
constexpr double kDeviationsOfSmoothness = 2.5;
// No noise that drifts has steps with a positive correlation.
constexpr double kSmoothSteps = 0.3;
// Residuals with this correlation are six times what changes from row to row.
constexpr double kCorrelationOfMisfit = 0.97;
constexpr double kSureOfDrift = 0.9;
constexpr double kUnexplainedByMisfit = 0.5;
// A PEtab problem often has observables with fewer measurements, whose variance says little.
constexpr Index kFewestForVariance = 10;
// Above this, more of each residual is the last one than is new.
constexpr double kStrongCorrelation = 0.7;
// An outlier is so many times what all but the largest twentieth of the residuals stay below. For
// normal noise that is eight deviations.
constexpr double kTimesOfOutlier = 4;
constexpr std::size_t kFewestForOutlier = 10;
// The mean of z² is 1 under the normal law and 2 under Laplace's. Its deviation is that mean times
// √(2/n), or √(5/n). So many times the mean, and so many deviations above it, is no chance.
constexpr double kTimesOfStatedNoise = 2;
constexpr double kDeviationsOfStatedNoise = 4;

std::string Names(const std::vector<std::string>& names) {
  const std::string but_last = absl::StrJoin(names.begin(), names.end() - 1, ", ");
  return base::Shortened(names.size() == 1 ? names[0] : but_last + " and " + names.back(), 2000);
}

// Correlation alone may be the noise's.
bool ShowsMisfit(const Residuals& of, double drift) {
  const double smoothness =
      (of.correlation_of_steps - (of.correlation - 1) / 2) * std::sqrt(of.count);
  if (!of.is_exact && smoothness > kDeviationsOfSmoothness &&
      of.correlation_of_steps > kSmoothSteps)
    return true;
  return of.are_correlated() &&
         (std::abs(smoothness) > kDeviationsOfSmoothness || of.correlation > kCorrelationOfMisfit ||
          drift > kSureOfDrift || of.unexplained > kUnexplainedByMisfit);
}

void WarnOfRivals(const Setup& setup, const Optimum& optimum, const Uncertainty& uncertainty,
                  v1::CalibrationResult& result) {
  for (const VectorXd& rival : optimum.equals) {
    std::vector<std::string> values;
    for (Index j = 0; const Interval& each : uncertainty.intervals) {
      if (each.standing == Interval::Standing::kDetermined &&
          (rival[j] < each.low || rival[j] > each.high))
        values.push_back(StrFormat("%s = %.4g", setup.problem.quantities[j].name, rival[j]));
      ++j;
    }
    if (values.empty()) continue;
    return result.add_warnings(
        StrFormat("another optimum fits the data as well, with %s; %s can rule one of them out",
                  Names(values), base::Mention("estimate.lower_bound")));
  }
}

void WarnOfOutlier(const Setup& setup, const Fit& fit, v1::CalibrationResult& result) {
  struct Worst {
    double size = 0;
    int experiment = 0;
    Measurement at;
  };
  std::vector<std::vector<double>> sizes(setup.channels.size());
  std::vector<Worst> worst(sizes.size());
  ForEachFitted(setup.problem, fit, [&](int e, int i, const Measurement& each, double fitted) {
    const double size = fit.tracks[e].weights[i] * std::abs(fitted - each.value);
    sizes[each.channel].push_back(size);
    if (size > worst[each.channel].size) worst[each.channel] = {size, e, each};
  });
  for (std::size_t c = 0; c < sizes.size(); ++c) {
    std::vector<double>& all = sizes[c];
    if (all.size() < kFewestForOutlier) continue;
    const auto high = all.end() - 1 - std::max<Index>(2, std::ssize(all) / 20);
    std::ranges::nth_element(all, high);
    // The weights make 1 the noise, unless that is below the solver's error.
    if (worst[c].size < std::max(kTimesOfOutlier * *high, 1.0)) continue;
    const Experiment& of = setup.problem.experiments[worst[c].experiment];
    result.add_warnings(StrFormat(
        "%s: %s = %g at t = %g lies far from the model, and pulls the estimates; if it is a faulty "
        "reading, empty its cell",
        of.name, setup.channels[c],
        OffScale(setup.problem.ScaleOf(worst[c].at.channel), worst[c].at.value),
        of.record.times[worst[c].at.row]));
  }
}

void WarnOfStatedNoise(const Problem& problem, const Fit& fit, v1::CalibrationResult& result) {
  double mean = 0;
  double variance = 0;
  ForEachFitted(problem, fit, [&](int, int, const Measurement& each, double) {
    const bool is_normal = problem.observables[each.channel].law == Law::kNormal;
    mean += is_normal ? 1 : 2;
    variance += is_normal ? 2 : 20;
  });
  const double found = ChiSquared(problem, fit);
  if (found <
      std::max(kTimesOfStatedNoise * mean, mean + kDeviationsOfStatedNoise * std::sqrt(variance)))
    return;
  result.add_warnings(
      StrFormat("the residuals are %.2g times the stated noise, so the intervals are too narrow",
                std::sqrt(found / mean)));
}

}  // namespace

void AddCourse(const Setup& setup, const Fit& fit, v1::CalibrationResult& result) {
  if (fit.has_nodes()) {
    result.add_notes(
        "the model is chaotic over these data, so it was fitted in short pieces that nearly join; "
        "one run with the estimates follows the data only for a while");
  }
  for (std::size_t e = 0; e < fit.tracks.size(); ++e) {
    if (const std::optional<double> t = fit.tracks[e].segments.back().ended) {
      result.add_warnings(
          StrFormat("%s: events end the run at t = %.6g, so the later measurements are compared "
                    "with its last values",
                    setup.problem.experiments[e].name, *t));
    }
  }
}

std::string WhyNotConverged(const Fit& fit) {
  if (fit.ending == Fit::Ending::kExhausted)
    return "the search did not converge: the fit was still improving, by ever smaller steps";
  return StrFormat(
      "the search did not converge: the model fails at the values that would fit better (at t = "
      "%.6g: %s)",
      fit.obstacle.t, fit.obstacle.cause);
}

void AddUncertainty(const Setup& setup, const Optimum& optimum, const Uncertainty& uncertainty,
                    v1::CalibrationResult& result) {
  const MatrixXd& covariance = uncertainty.covariance.matrix;
  std::vector<std::string> redundant;
  for (int j = 0; const auto& [standing, low, high] : uncertainty.intervals) {
    const Covariance::Entry& entry = uncertainty.covariance.entries[j];
    v1::Estimate& estimate = *result.mutable_estimates(j++);
    if (low) estimate.set_low(*low);
    if (high) estimate.set_high(*high);
    if (standing == Interval::Standing::kDetermined) {
      estimate.set_standing(v1::Estimate::STANDING_DETERMINED);
      estimate.set_std_error(entry.std_error);
    } else if (standing == Interval::Standing::kAtBound) {
      estimate.set_standing(v1::Estimate::STANDING_AT_BOUND);
      result.add_warnings(
          StrFormat("%s, so it has no error bar",
                    PlaceAtBound(setup.problem.quantities[j - 1], estimate.value())));
    } else {
      estimate.set_standing(v1::Estimate::STANDING_UNDETERMINED);
      if (low.has_value() == high.has_value()) {
        redundant.push_back(estimate.path());
        continue;
      }
      result.add_warnings(StrFormat("the data do not determine %s: any value %s %.4g fits them",
                                    estimate.path(), low ? "above" : "below", low ? *low : *high));
    }
  }
  if (!redundant.empty()) {
    result.add_warnings(
        StrFormat("the data do not determine %s: other values fit them as well. Estimate fewer, or "
                  "measure more",
                  Names(redundant)));
  }
  for (int i = 0; i < result.estimates_size(); ++i) {
    for (int j = 0; j < result.estimates_size(); ++j) {
      const bool has_both =
          result.estimates(i).has_std_error() && result.estimates(j).has_std_error();
      const double scale = std::sqrt(covariance(i, i)) * std::sqrt(covariance(j, j));
      result.add_correlations(has_both && scale > 0 ? covariance(i, j) / scale : 0);
    }
  }
  WarnOfRivals(setup, optimum, uncertainty, result);
}

void AddNoise(const Setup& setup, const Simulator& simulator, const Fit& fit,
              const Uncertainty* uncertainty, v1::CalibrationResult& result) {
  std::vector<std::string> misfits;
  std::vector<std::string> correlated;
  std::vector<std::string> unexplained;
  bool is_strong = false;
  for (int c = 0; const Residuals& each : DescribeResiduals(simulator, fit)) {
    v1::ColumnNoise& noise = *result.add_noise();
    noise.set_column(setup.channels[c]);
    noise.set_measurements(simulator.channels()[c].count);
    noise.set_deviation(std::sqrt(each.sum_of_squares / std::max<double>(1, each.count)));
    noise.set_correlation(each.correlation);
    if (ShowsMisfit(each, uncertainty != nullptr ? uncertainty->covariance.drifts[c] : 0)) {
      misfits.push_back(noise.column());
    } else if (each.unexplained > kUnexplainedByMisfit && !each.is_exact &&
               (!setup.problem.is_stated() || each.count >= kFewestForVariance)) {
      unexplained.push_back(noise.column());
    } else if (each.are_correlated()) {
      correlated.push_back(StrFormat("%s (%.2f)", noise.column(), each.correlation));
      is_strong = is_strong || each.correlation > kStrongCorrelation;
    }
    ++c;
  }
  if (!result.converged()) return;
  WarnOfOutlier(setup, fit, result);
  if (setup.problem.is_stated()) WarnOfStatedNoise(setup.problem, fit, result);
  if (!misfits.empty()) {
    result.add_warnings(StrFormat(
        "the residuals of %s are systematic, not noise: the model is wrong or misses something, so "
        "the estimates may be off by more than their intervals",
        Names(misfits)));
  }
  if (!unexplained.empty()) {
    result.add_warnings(StrFormat(
        "the residuals of %s are more than half of the data's variance: either those are mostly "
        "noise, or the model is wrong",
        Names(unexplained)));
  }
  if (!correlated.empty()) {
    *(is_strong ? result.add_warnings() : result.add_notes()) = StrFormat(
        "the residuals of %s are correlated from row to row: either the noise drifts, which the "
        "intervals %sallow for, or the model is wrong",
        Names(correlated), setup.problem.is_stated() ? "do not " : "");
  }
}

}  // namespace malkus::calibrate
