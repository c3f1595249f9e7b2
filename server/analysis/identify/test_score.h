#pragma once

#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/identification.pb.h"
#include "server/analysis/identify/prepare/samples.h"
#include "server/base/executor.h"
#include "server/base/limits.h"
#include "server/engine/codegen/kernels/cache.h"

// Scores a surrogate on records that the fit has not seen.
namespace malkus::identify {

struct TestRecord {
  Samples rows;
  // If the rows have gaps: the inputs, which go on where only a state has no value.
  std::optional<Samples> inputs;
};

// The rows of each table, in the columns that `fitted` was collected from by those roles.
absl::StatusOr<std::vector<TestRecord>> CollectTests(std::vector<tables::Table> tables,
                                                     ColumnRoles roles, std::optional<double> after,
                                                     const Samples& fitted, Remarks& remarks);

// Runs the result's surrogate freely from each record's first row, as a user would, and adds the
// scores. The start of any state that the record lacks is fitted to the record.
absl::Status ScoreTests(std::span<const TestRecord> records, bool with_plot_data,
                        const base::Limits& limits, codegen::Cache& cache, base::Executor& executor,
                        v1::FitResult& result);

}  // namespace malkus::identify
