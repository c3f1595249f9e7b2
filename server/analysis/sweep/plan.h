#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "server/analysis/sweep/design.h"
#include "server/analysis/sweep/reducer.h"
#include "server/base/limits.h"
#include "server/engine/solve/state/grid.h"
#include "server/engine/solve/state/options.h"
#include "server/engine/system/system.h"
#include "server/language/flatten/port_range.h"
#include "server/language/varied.h"

namespace malkus::sweep {

// A model, flattened for the values of one run. It serves all runs unless a varied path shapes it.
struct Shape {
  std::shared_ptr<const engine::System> system;
  std::vector<language::VariedParameter> varied;
  std::vector<language::PortRange> ranges;

  // Whether it serves a run with these values.
  bool Fits(std::span<const double> values) const {
    for (std::size_t i = 0; i < varied.size(); ++i) {
      if (varied[i].shapes_system && system->parameters[varied[i].parameter].values[0] != values[i])
        return false;
    }
    return true;
  }
};

// What all runs of a sweep share.
struct Plan {
  Design design;
  Runs runs;    // Those that the request selects. Nothing else here depends on the selection.
  Shape shape;  // Every other must have the same columns.
  solve::RunOptions options;
  Reduction reduction;
  bool trajectories = false;
  std::vector<v1::Problem> warnings;
  std::vector<double> bands;  // The percentiles.
  solve::Grid grid;
  bool packed = false;  // One result may stand for many runs.

  // Whether the runners put the rows into their results.
  bool needs_rows() const { return trajectories || !bands.empty(); }
  // Whether a run that goes well has only values and statistics.
  bool has_plain_results() const {
    return !needs_rows() && reduction.most_maxima == 0 && !reduction.lyapunov;
  }
};

// Checks a request, and reads its model. `table` is null if it has none.
absl::StatusOr<Plan> PlanOf(const v1::SweepRequest& request, std::shared_ptr<const RunTable> table,
                            const base::Limits& limits);

}  // namespace malkus::sweep
