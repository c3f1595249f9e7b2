#pragma once

#include <memory>

#include "absl/status/status.h"
#include "client/cli/files.h"
#include "malkus/simulation_client.h"

namespace malkus::cli {

// Writes a trajectory as it arrives, in constant memory.
class RowWriter {
 public:
  virtual ~RowWriter() = default;

  virtual absl::Status Begin(const v1::TrajectoryHeader& header) = 0;
  virtual absl::Status Add(const client::RowBlock& rows) = 0;
  // Leaves a well-formed file, also after a run that has failed with `outcome`. It is called only
  // if Begin() was.
  virtual absl::Status End(const absl::StatusOr<v1::RunSummary>& outcome) = 0;
};

// Numbers are in the shortest form that reads back exactly.
std::unique_ptr<RowWriter> NewCsvWriter(Output& output);
// {"columns": [...], "rows": [[...], ...]}, and then "statistics" or "error".
std::unique_ptr<RowWriter> NewJsonWriter(Output& output);
// NumPy's format: a structured array with a float64 field for each column.
std::unique_ptr<RowWriter> NewNpyWriter(Output& output);

}  // namespace malkus::cli
