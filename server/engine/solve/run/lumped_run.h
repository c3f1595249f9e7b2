#pragma once

#include <memory>

#include "server/engine/solve/run/run_impl.h"
#include "server/engine/solve/run/start.h"
#include "server/engine/solve/state/problem.h"

namespace malkus::solve {

// A run of the problem `lumped`, which explains a failure by the system as it was `written`. The
// problem and the cache must outlive the result.
std::unique_ptr<RunImpl> RunLumped(const Problem& lumped, Start start,
                                   std::shared_ptr<const engine::System> written,
                                   const RunOptions& options, codegen::Cache& cache);

}  // namespace malkus::solve
