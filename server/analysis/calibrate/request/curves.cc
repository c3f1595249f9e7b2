#include <algorithm>
#include <cmath>

#include "server/analysis/calibrate/request/findings.h"

namespace malkus::calibrate {
namespace {

// Of all curves together, and the most and the fewest for one. A reply then stays near a megabyte.
constexpr std::size_t kPointsInAll = 16'000;
constexpr std::size_t kMostPoints = 4000;
constexpr std::size_t kFewestPoints = 20;
constexpr std::size_t kPointsOfSmoothCurve = 400;

// An even grid over each segment, on which every column is "measured".
Record GridOver(const Experiment& experiment, int channels, std::size_t points,
                std::vector<Segment>& segments) {
  const std::vector<double>& times = experiment.record.times;
  const double span = times.back() - experiment.options.t_start;
  Record grid{{experiment.options.t_start}};
  for (Segment& each : segments) {
    const double from = grid.times.back();
    const double to = times[each.end_row - 1];
    const int count =
        to > from ? static_cast<int>(std::ceil((to - from) / span * static_cast<double>(points)))
                  : 0;
    each.first_row = each.first_row == 0 ? 0 : static_cast<int>(grid.times.size());
    for (int i = 1; i <= count; ++i)
      grid.times.push_back(std::lerp(from, to, static_cast<double>(i) / count));
    each.end_row = static_cast<int>(grid.times.size());
  }
  for (int row = 0; row < std::ssize(grid.times); ++row) {
    for (int c = 0; c < channels; ++c) grid.measurements.push_back({row, c, c});
  }
  return grid;
}

// A band's half-width, in the deviations that the covariance gives, as the intervals have it.
double BandFactor(const Covariance& covariance) {
  double sum = 0;
  int count = 0;
  for (Index j = 0; const Covariance::Entry& each : covariance.entries) {
    if (each.half_width > 0 && covariance.matrix(j, j) > 0) {
      sum += each.half_width / std::sqrt(covariance.matrix(j, j));
      ++count;
    }
    ++j;
  }
  return count > 0 ? sum / count : 2;
}

}  // namespace

void AddCurves(const Setup& setup, Simulator& simulator, const Fit& fit,
               const Uncertainty* uncertainty, v1::CalibrationResult& result) {
  const Problem& problem = setup.problem;
  const std::size_t points = std::clamp(
      kPointsInAll / (problem.experiments.size() * problem.channels), kFewestPoints, kMostPoints);
  const bool has_band = uncertainty != nullptr && !fit.has_nodes();
  for (int e = 0; e < std::ssize(problem.experiments); ++e) {
    const Experiment& experiment = problem.experiments[e];
    const Record& record = experiment.record;
    std::vector<std::size_t> counts(problem.channels);
    for (const Measurement& each : record.measurements) ++counts[each.channel];
    std::vector<v1::Curve*> curves(problem.channels);
    for (int c = 0; c < problem.channels; ++c) {
      if (counts[c] == 0) continue;
      curves[c] = result.add_curves();
      curves[c]->set_dataset(experiment.name);
      curves[c]->set_column(setup.channels[c]);
    }
    std::vector<std::size_t> seen(problem.channels);
    for (const Segment& segment : fit.tracks[e].segments) {
      for (Index i = 0; i < segment.fitted.size(); ++i) {
        const auto& [row, column, c, value] = record.measurements[segment.first + i];
        if (seen[c]++ % ((counts[c] + points - 1) / points) != 0) continue;
        curves[c]->add_t(record.times[row]);
        curves[c]->add_measured(value);
        curves[c]->add_fitted(segment.fitted[i]);
      }
    }

    std::vector<int> quantities;
    for (const Experiment::Use use : experiment.uses) quantities.push_back(use.quantity);
    const MatrixXd covariance =
        has_band ? uncertainty->covariance.matrix(quantities, quantities) : MatrixXd();
    const double factor = has_band ? BandFactor(uncertainty->covariance) : 0;
    std::vector<Segment> segments = fit.tracks[e].segments;
    const Record grid =
        GridOver(experiment, problem.channels,
                 std::min(points, kPointsOfSmoothCurve + 2 * record.times.size()), segments);
    for (Segment& segment : segments) {
      simulator.Run(e, fit.values, segment, &grid);
      for (Index i = 0; i < segment.fitted.size(); ++i) {
        const Measurement& at = grid.measurements[segment.first + i];
        v1::Curve* const curve = curves[at.channel];
        if (curve == nullptr) continue;
        curve->add_curve_t(grid.times[at.row]);
        curve->add_curve(segment.fitted[i]);
        if (!has_band) continue;
        const VectorXd slopes = segment.slopes.row(i);
        const double width = factor * std::sqrt(std::max(0.0, slopes.dot(covariance * slopes)));
        curve->add_low(segment.fitted[i] - width);
        curve->add_high(segment.fitted[i] + width);
      }
    }
  }
}

}  // namespace malkus::calibrate
