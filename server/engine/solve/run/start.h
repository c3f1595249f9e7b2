#pragma once

#include "absl/status/statusor.h"
#include "server/engine/solve/state/checkpoint.h"
#include "server/engine/solve/state/grid.h"
#include "server/engine/solve/state/options.h"
#include "server/engine/system/system.h"

namespace malkus::solve {

// Where a run begins, from the model's start values or from a checkpoint.
struct Start {
  Grid grid;
  Checkpoint checkpoint;
  std::int64_t first_row = 0;
  bool continues = false;
};

// The grid of a run that starts at t_start. INVALID_ARGUMENT for options that make no sense.
absl::StatusOr<Grid> GridOf(const engine::System& system, const RunOptions& options,
                            double t_start);

// INVALID_ARGUMENT for options, start values or periods that make no sense.
absl::StatusOr<Start> StartOf(const engine::System& system, const RunOptions& options);

}  // namespace malkus::solve
