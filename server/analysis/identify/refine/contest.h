#pragma once

#include "server/analysis/identify/grow/theory.h"
#include "server/base/executor.h"
#include "server/engine/codegen/kernels/cache.h"

namespace malkus::identify {

// Grows each free state's equation from the one that it has, unless that is marked as explained.
void GrowTheory(Theory& theory, base::Executor& executor);

// Refines a grown theory of the measured states by simulation, if that can tell more than the weak
// form has. If its runs still miss the data, theories with unmeasured states compete with it, and
// the winner takes its place. False if the theory stays as it is.
bool HoldContest(Theory& theory, bool is_short, codegen::Cache& cache, base::Executor& executor);

}  // namespace malkus::identify
