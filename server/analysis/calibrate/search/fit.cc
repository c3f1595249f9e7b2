#include "server/analysis/calibrate/search/fit.h"

#include <algorithm>
#include <cmath>

#include "server/analysis/calibrate/search/weights.h"

namespace malkus::calibrate {

// Errors of the tolerance add up to some tens of it over a run.
constexpr double kTolerancesOfError = 30;
// Of a value: enough to span many small steps, and little enough for a difference to be a slope.
constexpr double kShareForDifference = 0.02;

bool Fit::has_nodes() const {
  return std::ranges::any_of(tracks, [](const Track& each) { return each.segments.size() > 1; });
}

std::optional<FailedRun> Refresh(Simulator& simulator, Fit& fit) {
  for (int e = 0; e < std::ssize(fit.tracks); ++e) {
    for (Segment& each : fit.tracks[e].segments) {
      if (auto failure = simulator.Run(e, fit.values, each)) return FailedRun{e, *failure};
    }
  }
  return std::nullopt;
}

std::optional<FailedRun> Evaluate(Simulator& simulator, const VectorXd& values, Fit& fit) {
  fit = {values};
  for (const Experiment& each : simulator.problem().experiments)
    fit.tracks.push_back({{{.end_row = static_cast<int>(each.record.times.size())}}});
  WeighByData(simulator, fit);
  return Refresh(simulator, fit);
}

std::vector<bool> AreIdle(const Simulator& simulator, const Fit& fit) {
  const Problem& problem = simulator.problem();
  std::vector<bool> idle;
  for (const Quantity& each : problem.quantities) idle.push_back(!each.has_curved_prior());
  for (std::size_t e = 0; e < fit.tracks.size(); ++e) {
    const Experiment& of = problem.experiments[e];
    for (Index j = 0; j < std::ssize(of.uses); ++j) {
      const int quantity = of.uses[j].quantity;
      const double guess = problem.quantities[quantity].scale == Scale::kLinear
                               ? problem.quantities[quantity].guess
                               : fit.values[quantity];
      // A guess of zero says nothing of the size, so then any slope counts.
      const double size =
          guess == 0 ? HUGE_VAL : std::max(std::abs(guess), std::abs(fit.values[quantity]));
      for (const Segment& each : fit.tracks[e].segments) {
        for (Index i = 0; i < each.fitted.size() && idle[quantity]; ++i) {
          const int channel = of.record.measurements[each.first + i].channel;
          const double level = simulator.channels()[channel].size;
          idle[quantity] =
              std::abs(each.slopes(i, j)) <= kTolerancesOfError * of.options.rtol * level / size &&
              (!problem.is_stated() || std::abs(each.deviation_slopes(i, j)) <=
                                           kTolerancesOfError * of.options.rtol / size);
        }
      }
    }
  }
  return idle;
}

void UseDifferencesForSteps(Simulator& simulator, Fit& fit) {
  const std::vector<bool> idle = AreIdle(simulator, fit);
  if (std::ranges::count(idle, true) == 0) return;
  for (int j = 0; j < std::ssize(idle); ++j) {
    if (idle[j]) simulator.UseDifferences(j, kShareForDifference * std::abs(fit.values[j]));
  }
  Fit tried = fit;
  Refresh(simulator, tried);
  // A difference magnifies the solver's error, so it must stand out by more.
  for (Fit::Track& track : tried.tracks) {
    for (Segment& each : track.segments) each.slopes *= kShareForDifference;
  }
  const std::vector<bool> stay_idle = AreIdle(simulator, tried);
  for (int j = 0; j < std::ssize(idle); ++j) {
    if (stay_idle[j]) simulator.UseDifferences(j, 0);
  }
  Refresh(simulator, fit);
}

double ResidualSumOfSquares(const Problem& problem, const Fit& fit) {
  double sum = 0;
  ForEachFitted(problem, fit, [&](int, int, const Measurement& each, double fitted) {
    const Scale scale = problem.ScaleOf(each.channel);
    const double residual = OffScale(scale, fitted) - OffScale(scale, each.value);
    sum += residual * residual;
  });
  return sum;
}

double SumOfDefects(const Fit& fit) {
  double sum = 0;
  for (const auto& [segments, weights, sizes] : fit.tracks) {
    for (std::size_t k = 1; k < segments.size(); ++k)
      sum +=
          (segments[k - 1].end - segments[k].node).cwiseQuotient(fit.slack * sizes).squaredNorm();
  }
  return sum;
}

double SumOfSquares(const Problem& problem, const Fit& fit) {
  double sum = SumOfDefects(fit);
  ForEachFitted(problem, fit, [&](int e, int i, const Measurement& each, double fitted) {
    const double residual = fit.tracks[e].weights[i] * (fitted - each.value);
    sum += residual * residual;
  });
  return sum;
}

double SolverError(const Problem& problem, const Fit& fit) {
  double sum = 0;
  ForEachFitted(problem, fit, [&](int e, int i, const Measurement& each, double) {
    const double error =
        fit.tracks[e].weights[i] * each.value * problem.experiments[e].options.rtol;
    sum += error * error;
  });
  return sum;
}

VectorXd Amplification(const Simulator& simulator, const Fit& fit, int experiment,
                       const Segment& segment) {
  const Experiment& of = simulator.problem().experiments[experiment];
  if (segment.slopes.cols() == 0) return VectorXd::Zero(segment.fitted.size());
  VectorXd changes(segment.slopes.cols());
  for (Index j = 0; const Experiment::Use use : of.uses) changes[j++] = fit.values[use.quantity];
  if (segment.node.size() > 0) changes.tail(segment.node.size()) = fit.tracks[experiment].sizes;
  VectorXd largest = (segment.slopes * changes.asDiagonal()).cwiseAbs().rowwise().maxCoeff();
  for (Index i = 0; i < largest.size(); ++i)
    largest[i] /= simulator.channels()[of.record.measurements[segment.first + i].channel].size;
  return largest;
}

}  // namespace malkus::calibrate
