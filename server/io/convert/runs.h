#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/run.pb.h"
#include "server/base/limits.h"
#include "server/engine/solve/state/options.h"
#include "server/engine/system/system.h"
#include "server/language/flatten/input_span.h"
#include "server/language/flatten/prepare.h"
#include "server/language/varied.h"

namespace malkus::convert {

// Conversions between the API's messages and the solver's types, for every RPC that runs a model.

struct PreparedRun {
  std::shared_ptr<const engine::System> system;
  solve::RunOptions options;  // The request's, over the model's, over the defaults.
  double seconds = 0;         // That reading and flattening took.
  std::vector<language::VariedParameter> varied;
  std::vector<language::InputSpan> inputs;
  std::vector<v1::Problem> warnings;
  std::vector<language::PortRange> ranges;
};

// Reads and flattens the model.
absl::StatusOr<PreparedRun> PrepareRun(const v1::ModelSource& source, const v1::RunOptions& options,
                                       const base::Limits& limits,
                                       std::span<const language::VariedPath> varied = {});

// The same for a model that is already flat. `seconds` counts from `start`. The run may start from
// a checkpoint, so the caller must hold its span against `inputs`.
absl::StatusOr<PreparedRun> RunOf(const language::Prepared& model, const v1::RunOptions& options,
                                  std::chrono::steady_clock::time_point start);

// For a call that does not take `times` and `rows_when`.
absl::Status CheckRowsAreEven(const v1::RunOptions& options);

v1::RunStatistics ToMessage(const solve::Statistics& statistics);

// ABORTED, "the run failed at t = NUMBER: cause", with a v1::RunFailure.
absl::Status RunFailed(const solve::Failure& failure, const v1::RunStatistics& statistics,
                       std::string_view opening = "the run failed");

}  // namespace malkus::convert
