#pragma once

#include "absl/status/statusor.h"
#include "server/model/system.h"
#include "server/solve/checkpoint.h"
#include "server/solve/grid.h"
#include "server/solve/options.h"

namespace malkus::solve {

// Where a run begins, from the model's start values or from a checkpoint.
struct Start {
  Grid grid;
  Checkpoint checkpoint;
  std::int64_t first_row = 0;
};

// INVALID_ARGUMENT for options, start values, periods or a checkpoint that make no sense.
absl::StatusOr<Start> StartOf(const model::System& system, const RunOptions& options);

}  // namespace malkus::solve
