#pragma once

#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

// A rate such as if(v > 0, s/v, 0) is defined at v = 0 as written, but not in the mode v > 0 that
// the solver must freeze to leave from there, or to arrive there. And a level that drains as
// -sqrt(x) does is followed in ever shorter steps, until the time cannot tell them apart.
//
// And the unknown of q|q| = t has no series at 0.
//
// If that is what holds the run up, at the point or just ahead, this takes one step of Euler's
// method with the rates as written, too short to matter. Otherwise the point stays.
// `stride` multiplies the length of that step.
bool TryEulerStep(const Problem& problem, Workspace& workspace, double room, double stride);

// Whether the series of an unknown holds over next to no time, as at a fold.
bool IsAtSingularPoint(const Problem& problem, Workspace& workspace);

// A tank that empties through an implicit law such as q|q| + q³ = h does so in a finite time, and
// steps would swing about zero for ever. This puts it there, if it is all but there and then stays.
bool TryComingToRest(const Problem& problem, Workspace& workspace);

}  // namespace malkus::solve
