#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "server/engine/solve/state/fault.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

// Runs the optimiser for a run's predictive controllers. All that they carry from tick to tick lies
// in the point, as held values.
class Predictors {
 public:
  explicit Predictors(const engine::System& system) : system_(system) {}

  // Whether the clock of that predictor is marked in the point.
  bool IsDue(std::size_t number, const Point& point) const {
    return point.At(point.layout().ticks[system_.held[system_.predictors[number].plan].clock])[0] !=
           0;
  }
  // Rewrites its plan in the point.
  std::optional<Fault> Plan(std::size_t number, Workspace& workspace);

  const std::vector<ControllerStatistics>& statistics() const { return statistics_; }

 private:
  const engine::System& system_;
  std::vector<double> work_;
  std::vector<ControllerStatistics> statistics_;
};

}  // namespace malkus::solve
