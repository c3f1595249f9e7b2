#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/run.pb.h"
#include "server/model/input_span.h"
#include "server/model/system.h"
#include "server/model/varied.h"
#include "server/runtime/limits.h"
#include "server/service/call.h"
#include "server/service/task.h"
#include "server/solve/options.h"

namespace malkus::service {

// Conversions between the API's messages and the solver's types, for every RPC that runs a model.

struct PreparedRun {
  std::shared_ptr<const model::System> system;
  solve::RunOptions options;  // The request's, over the model's, over the defaults.
  double seconds = 0;         // That reading and flattening took.
  std::vector<model::VariedParameter> varied;
  std::vector<model::InputSpan> inputs;
};

// Reads and flattens the model. It cannot be sliced, so it belongs in Lane::kReading.
absl::StatusOr<PreparedRun> PrepareRun(const v1::ModelSource& source, const v1::RunOptions& options,
                                       const runtime::Limits& limits,
                                       std::span<const model::VariedPath> varied = {});

// The same from any lane, through the server's cache of models. It moves to Lane::kReading unless
// the model is there and small. The run may start from a checkpoint, so the caller must hold its
// span against `inputs`.
Task PrepareCachedRun(Call& call, const v1::ModelSource& source, const v1::RunOptions& options,
                      PreparedRun& run);

v1::RunStatistics ToMessage(const solve::Statistics& statistics);

// ABORTED, "the run failed at t = NUMBER: cause", with a v1::RunFailure.
absl::Status RunFailed(const solve::Failure& failure, const v1::RunStatistics& statistics);

}  // namespace malkus::service
