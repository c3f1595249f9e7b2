#pragma once

#include "absl/functional/function_ref.h"
#include "server/base/executor.h"
#include "server/engine/solve/run/run.h"

namespace malkus::solve {

// Takes a run to its end on this thread. It is how an analysis runs a model.
//
// `take` gets the new rows, if any, about once a millisecond, and returns false to leave the run
// unfinished. The driver polls as often, and has the executor generate the code that the run asks
// for. Returns false if the run has failed, as Run::failure() then explains. A failure of the
// server, which says nothing of the model, is thrown.
bool Drive(Run& run, const base::Executor& executor, absl::FunctionRef<bool(const Rows&)> take);

}  // namespace malkus::solve
