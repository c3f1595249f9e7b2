#pragma once

#include <memory>

#include "server/engine/solve/run/run_impl.h"
#include "server/engine/solve/state/problem.h"

namespace malkus::solve {

// A run that solves the lumped form of a system: see system/lumping.h. It sets `problem`, which
// like the cache must outlive it. Null if there is no such form, or the options rule it out.
std::unique_ptr<RunImpl> RunLumped(const std::shared_ptr<const engine::System>& system,
                                   const RunOptions& options, codegen::Cache& cache,
                                   std::unique_ptr<Problem>& problem);

}  // namespace malkus::solve
