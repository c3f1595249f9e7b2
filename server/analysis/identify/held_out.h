#pragma once

#include <vector>

#include "absl/status/status.h"
#include "malkus/v1/identification.pb.h"
#include "server/analysis/identify/validate/validation.h"
#include "server/base/executor.h"

namespace malkus::identify {

// A run of the full model at values that the fit does not see.
struct HeldOutRun {
  tables::Table table;
  // For each input of the fit that is varied: its position among the inputs.
  std::vector<int> varied_inputs;
};

// Judges the finished fit on each run, adds the findings to `validation`, and lowers its verdict
// to the worst. The runs' rows are appended to the samples, less as long a start as the fit left
// out of its own trajectories.
absl::Status ValidateHeldOut(std::vector<HeldOutRun> runs, const ColumnRoles& roles,
                             Samples& samples, const Library& library, const Regression& fit,
                             codegen::Cache& cache, base::Executor& executor,
                             v1::Validation& validation);

}  // namespace malkus::identify
