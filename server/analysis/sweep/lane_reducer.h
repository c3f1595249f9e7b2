#pragma once

#include <cstddef>
#include <memory>

#include "server/analysis/sweep/reducer.h"
#include "server/engine/codegen/lanes/setup.h"

namespace malkus::sweep {

// A Reducer as code for lanes, or null if the reduction needs all of a run's rows at once.
// Only the first `own_width` values of a row are the run's own. The outputs are:
//
//   the statistics, as in v1::RunResult;
//   if maxima are wanted, for each column: how many were found, and a ring of the last;
//   if it `watches`: the least of each value of a row but t, and then the greatest.
std::shared_ptr<const codegen::lanes::Reducer> LaneReducerOf(const Reduction& reduction,
                                                             std::size_t own_width, bool watches);

}  // namespace malkus::sweep
