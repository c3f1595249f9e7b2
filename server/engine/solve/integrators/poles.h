#pragma once

#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

// Whether the rate of the fastest variable has a pole too close for an error test to see: within
// rounding of the point, as tan(t) has at the last double before π/2, where a step would pass it
// with a finite result; or within a few tolerances, where an implicit method would hover for ever.
bool IsAtPole(Workspace& workspace, const Problem& problem);

}  // namespace malkus::solve
