#pragma once

#include <memory>

#include "server/engine/solve/run/run_impl.h"
#include "server/engine/solve/state/problem.h"
#include "server/engine/system/lumping.h"

namespace malkus::solve {

// A run of both systems, step by step. Its scalar columns have the bits of a run of the leader
// alone. Null if a start value makes no sense. The cache must outlive the result.
std::unique_ptr<RunImpl> RunFollowed(engine::Followed systems, const RunOptions& options,
                                     codegen::Cache& cache);

}  // namespace malkus::solve
