#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "client/cli/io/files.h"
#include "malkus/sweep_client.h"

namespace malkus::cli {

// One of the things that `malkus sweep` makes of the results as they arrive, in bounded memory.
class SweepSink {
 public:
  virtual ~SweepSink() = default;

  virtual absl::Status Begin(const v1::SweepHeader& header) = 0;
  virtual absl::Status AddRows(std::uint64_t /*run*/, std::uint64_t /*first_row*/,
                               const client::RowBlock& /*rows*/) {
    return absl::OkStatus();
  }
  virtual absl::Status Add(const v1::RunResult& result) = 0;
  // A row as in SweepResponse.bands.
  virtual absl::Status AddBands(std::span<const double> /*row*/) { return absl::OkStatus(); }
  // Once it has begun.
  virtual bool shows_maxima() const { return false; }
  // No more will come for a moment.
  virtual absl::Status Flush() { return absl::OkStatus(); }
  // Commits its file if the sweep's `outcome` is OK. It is called only if Begin() was.
  virtual absl::Status End(const absl::Status& outcome) = 0;
};

// A row for each run: `run`, the varied paths, `status`, COLUMN.STAT, and `lyapunov`. As JSON it is
// {"columns": [...], "rows": [[...], ...]}, and then "failed" and perhaps "error".
std::unique_ptr<SweepSink> NewTableSink(Output& output);
// CSV with a row for each maximum: `run`, the varied paths, `column`, `maximum`.
std::unique_ptr<SweepSink> NewMaximaSink(Output& output);
// FOLDER/run-INDEX.csv for each run, as `simulate` writes it.
std::unique_ptr<SweepSink> NewTrajectorySink(std::string folder);
// CSV with a row for each time: t, then COLUMN.pPERCENT. It also draws them, if that is wanted.
std::unique_ptr<SweepSink> NewBandsSink(Output& output, Output& picture,
                                        const v1::SweepRequest& request);
// An SVG image. The request tells which paths are axes of a grid.
std::unique_ptr<SweepSink> NewPlotSink(Output& output, const v1::SweepRequest& request);

// "final", "mean", ....
std::string StatisticName(int statistic);
// "failed at t = NUMBER: cause"
std::string FailureText(const v1::RunFailure& failure);

}  // namespace malkus::cli
