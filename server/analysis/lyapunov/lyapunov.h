#pragma once

#include "absl/status/statusor.h"
#include "malkus/v1/dynamics.pb.h"
#include "server/base/executor.h"
#include "server/base/limits.h"
#include "server/engine/codegen/kernels/cache.h"

namespace malkus::lyapunov {

// DynamicsService.Lyapunov. It blocks its thread, and polls.
absl::StatusOr<v1::LyapunovResponse> Exponents(const v1::LyapunovRequest& request,
                                               const base::Limits& limits, codegen::Cache& cache,
                                               const base::Executor& executor);

}  // namespace malkus::lyapunov
