#pragma once

#include <memory>

#include "server/engine/solve/run/run_impl.h"
#include "server/engine/solve/run/start.h"
#include "server/engine/solve/state/problem.h"

namespace malkus::solve {

// Makes a lumped run explain a failure by the system as it was `written`. The cache must outlive
// the result.
std::unique_ptr<RunImpl> ExplainedAsWritten(std::unique_ptr<RunImpl> lumped,
                                            std::shared_ptr<const engine::System> written,
                                            const RunOptions& options, codegen::Cache& cache);

}  // namespace malkus::solve
