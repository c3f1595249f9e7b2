#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/identification.pb.h"
#include "server/analysis/identify/held_out.h"
#include "server/base/executor.h"
#include "server/base/limits.h"
#include "server/engine/codegen/kernels/cache.h"
#include "server/io/tables/table.h"

namespace malkus::identify {

struct FitTask {
  std::vector<tables::Table> tables;  // One for each trajectory.
  v1::ColumnRoles columns;
  v1::FitOptions options;
  // If a model made the data: what its solver needed for a unit of time.
  std::optional<double> source_seconds_per_time;
  std::vector<HeldOutRun> held_out;
  std::vector<tables::Table> tests;  // Records that are only scored.
  // What the data's source tells against any fit. Each is a warning, and denies the verdict `good`.
  std::vector<std::string> doubts;
};

// The faults that show without data, so that they can be reported before an upload or a long run.
absl::Status CheckOptions(const v1::FitOptions& options);

// From tables to equations, their ensemble and their verdict. It fills all of the result but the
// model's text.
absl::StatusOr<v1::FitResult> Fit(FitTask task, const base::Limits& limits, codegen::Cache& cache,
                                  base::Executor& executor);

}  // namespace malkus::identify
