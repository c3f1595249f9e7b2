#pragma once

#include <memory>

#include "server/engine/solve/run/run_impl.h"
#include "server/engine/solve/run/start.h"
#include "server/engine/solve/state/problem.h"

namespace malkus::solve {

// A run of many copies that have events of their own and do not act on each other. In one system
// every instant of every copy would end a step of all, at a cost that grows as their number
// squared. So they are solved in blocks of a few dozen, each with its own steps.
//
// Null if the system is not of that kind. The problem and the cache must outlive the result.
std::unique_ptr<RunImpl> RunInBlocks(const Problem& whole, const RunOptions& options,
                                     const Start& start, codegen::Cache& cache);

}  // namespace malkus::solve
