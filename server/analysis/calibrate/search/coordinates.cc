#include "server/analysis/calibrate/search/coordinates.h"

#include <algorithm>
#include <cmath>

namespace malkus::calibrate {
namespace {

// Slopes beyond this amplification tell of chaos, and not of a quantity's natural size.
constexpr double kCalmAmplification = 100;

// For each quantity, the change that would move the model by about the data's spread.
VectorXd TellingChanges(const Simulator& simulator, const Fit& fit) {
  VectorXd squares = VectorXd::Zero(fit.values.size());
  VectorXd counts = squares;
  for (int e = 0; e < std::ssize(fit.tracks); ++e) {
    const Experiment& experiment = simulator.problem().experiments[e];
    const Segment& segment = fit.tracks[e].segments[0];
    const VectorXd amplification = Amplification(simulator, fit, e, segment);
    for (Index i = 0; i < amplification.size(); ++i) {
      const double spread = simulator.channels()[experiment.record.measurements[i].channel].spread;
      for (Index j = 0; const Experiment::Use use : experiment.uses) {
        const double slope = segment.slopes(i, j++) / spread;
        squares[use.quantity] += slope * slope;
        ++counts[use.quantity];
      }
      if (amplification[i] > kCalmAmplification) break;
    }
  }
  return counts.cwiseQuotient(squares).cwiseSqrt();
}

}  // namespace

Coordinates::Coordinates(const Simulator& simulator, const Fit& fit, bool keeps_signs) {
  const VectorXd changes = TellingChanges(simulator, fit);
  const std::vector<bool> idle = AreIdle(simulator, fit);
  for (Index j = 0; const Quantity& each : simulator.problem().quantities) {
    const double value = fit.values[j];
    double unit = std::max(std::abs(value), std::isfinite(changes[j]) && !idle[j] ? changes[j] : 0);
    unit = std::min(unit > 0 ? unit : 1, each.upper - each.lower);
    axes_.push_back({&each, value, unit, keeps_signs && !each.is_start && value != 0});
    ++j;
  }
}

double Coordinates::Of(Index j, double value) const {
  const auto& [quantity, origin, unit, is_factor] = axes_[j];
  if (!is_factor) return (value - origin) / unit;
  return value / origin > 0 ? std::log(value / origin) : -std::numeric_limits<double>::infinity();
}

double Coordinates::Value(Index j, double coordinate) const {
  const auto& [quantity, origin, unit, is_factor] = axes_[j];
  for (const double bound : {quantity->lower, quantity->upper}) {
    if (coordinate == Of(j, bound)) return bound;
  }
  return std::clamp(is_factor ? origin * std::exp(coordinate) : origin + unit * coordinate,
                    quantity->lower, quantity->upper);
}

}  // namespace malkus::calibrate
