#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/run.pb.h"
#include "server/model/input_span.h"
#include "server/model/prepare.h"
#include "server/model/system.h"
#include "server/model/varied.h"
#include "server/runtime/limits.h"
#include "server/solve/options.h"

namespace malkus::convert {

// Conversions between the API's messages and the solver's types, for every RPC that runs a model.

struct PreparedRun {
  std::shared_ptr<const model::System> system;
  solve::RunOptions options;  // The request's, over the model's, over the defaults.
  double seconds = 0;         // That reading and flattening took.
  std::vector<model::VariedParameter> varied;
  std::vector<model::InputSpan> inputs;
};

// Reads and flattens the model.
absl::StatusOr<PreparedRun> PrepareRun(const v1::ModelSource& source, const v1::RunOptions& options,
                                       const runtime::Limits& limits,
                                       std::span<const model::VariedPath> varied = {});

// The same for a model that is already flat. `seconds` counts from `start`. The run may start from
// a checkpoint, so the caller must hold its span against `inputs`.
absl::StatusOr<PreparedRun> RunOf(const model::Prepared& model, const v1::RunOptions& options,
                                  std::chrono::steady_clock::time_point start);

v1::RunStatistics ToMessage(const solve::Statistics& statistics);

// ABORTED, "the run failed at t = NUMBER: cause", with a v1::RunFailure.
absl::Status RunFailed(const solve::Failure& failure, const v1::RunStatistics& statistics);

}  // namespace malkus::convert
