#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "server/analysis/calibrate/search/simulator.h"

namespace malkus::calibrate {

// The model against the data, at some values of the quantities. The sum that a search makes least
// is
//
//   Σ (weight × residual)² + Σ (defect / (slack × size))²,
//
// where a *defect* is the gap between the end of a segment and the next one's node. If the
// problem states its noise, the last descents make the sum of likelihood.h least.
struct Fit {
  enum class Ending : std::uint8_t {
    kConverged,
    kBlocked,    // The model fails at the values that would be better.
    kExhausted,  // It was still improving.
  };
  enum class Weighing : std::uint8_t {
    kByWeights,
    kAsStated,
    kExpected,  // For the covariance: its rows give Fisher's information, and have no residuals.
  };
  // Of one experiment. The segments may cover only its first rows.
  struct Track {
    std::vector<Segment> segments;
    VectorXd weights;  // For each of its measurements.
    VectorXd sizes;    // For each element of a node.
  };

  VectorXd values;
  std::vector<Track> tracks;
  double slack = 0;
  Ending ending = Ending::kConverged;
  solve::Failure obstacle;  // If it is blocked.
  Weighing weighing = Weighing::kByWeights;
  double rounding = 1;  // Of the kink of Laplace's law, in spreads.

  bool has_nodes() const;
};

struct FailedRun {
  int experiment = 0;
  solve::Failure failure;
};

// Runs every segment at the fit's values.
std::optional<FailedRun> Refresh(Simulator& simulator, Fit& fit);

// With one segment for each whole record, and weights that make the channels count alike.
std::optional<FailedRun> Evaluate(Simulator& simulator, const VectorXd& values, Fit& fit);

// Calls visit(experiment, index, measurement, fitted) for each measurement that the fit covers.
template <class Visit>
void ForEachFitted(const Problem& problem, const Fit& fit, const Visit& visit) {
  for (int e = 0; e < std::ssize(fit.tracks); ++e) {
    const std::vector<Measurement>& all = problem.experiments[e].record.measurements;
    for (const Segment& each : fit.tracks[e].segments) {
      for (int i = 0; i < each.fitted.size(); ++i)
        visit(e, each.first + i, all[each.first + i], each.fitted[i]);
    }
  }
}

// For each quantity: whether its slopes are no more than the solver's error, for a change by its
// size.
std::vector<bool> AreIdle(const Simulator& simulator, const Fit& fit);
// Has the simulator use differences for those that are idle and yet move the model, and updates the
// fit.
void UseDifferencesForSteps(Simulator& simulator, Fit& fit);

// Whether it is of a start value that is given. It then says nothing of the quantities or the
// noise.
inline bool IsGiven(const Experiment& experiment, const Measurement& each, double fitted) {
  return fitted == each.value && experiment.record.times[each.row] == experiment.options.t_start;
}

// With no weights, and not on the channels' scales.
double ResidualSumOfSquares(const Problem& problem, const Fit& fit);
// The second sum above, and both together.
double SumOfDefects(const Fit& fit);
double SumOfSquares(const Problem& problem, const Fit& fit);
// What errors of the solver's tolerance would add to it.
double SolverError(const Problem& problem, const Fit& fit);

// For each measurement of a segment: the largest change of the model, relative to the channel's
// size, for a relative change of a quantity or of the node. It grows exponentially under chaos.
VectorXd Amplification(const Simulator& simulator, const Fit& fit, int experiment,
                       const Segment& segment);

}  // namespace malkus::calibrate
