#pragma once

#include <vector>

#include "server/analysis/identify/grow/theory.h"

// Finds what the measured variables' past adds to a theory's weak equations.
namespace malkus::identify {

// Adds the lag or the dead time of an input that explains most of the equations' error, and a term
// for it. False if none is worth a trial by simulation.
bool AddMemoryOfInput(Theory& theory);
// The same for a dead time of a measured state. Its lag would say no more than its rate does.
bool AddMemoryOfState(Theory& theory);

// Moves each dead time to where the equations fit best. False if none moves by much.
bool RefitDeadTimes(Theory& theory);

// Gives each equation the constant and linear terms, and no others.
void MakeLinear(Theory& theory);

// Sets each lag's `at_rest`. Those values make the rates as small as they can be,
// in the equations' linearisation at the first row.
void FindRestOfLags(Theory& theory);

}  // namespace malkus::identify
