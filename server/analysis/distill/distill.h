#pragma once

#include "absl/status/statusor.h"
#include "malkus/v1/identification.pb.h"
#include "server/base/executor.h"
#include "server/base/limits.h"
#include "server/engine/codegen/kernels/cache.h"
#include "server/engine/solve/state/options.h"

namespace malkus::distill {

// Runs a model, fits a surrogate to its rows, and validates that. Like identify::Fit(), it fills
// all of the result but the surrogate's text. A run that fails gives ABORTED, with a RunFailure.
//
// `statistics` gets the sums over the model's runs, even if there is no result.
absl::StatusOr<v1::FitResult> Distill(const v1::DistillRequest& request, const base::Limits& limits,
                                      codegen::Cache& cache, base::Executor& executor,
                                      solve::Statistics& statistics);

}  // namespace malkus::distill
