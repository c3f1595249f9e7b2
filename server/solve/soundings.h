#pragma once

#include "server/solve/problem.h"
#include "server/solve/workspace.h"

// What a few evaluations of CVODE's kernels around the point say about the rates there.
namespace malkus::solve {

// The Jacobian's largest eigenvalue, in size, to within a factor of about 2.
double SpectralRadius(Workspace& workspace, const Problem& problem);

// Whether the rate of the fastest variable has a pole within a few tolerances of the point. No
// error test can see one so close, and an implicit method would hover there for ever.
bool IsAtPole(Workspace& workspace, const Problem& problem);

}  // namespace malkus::solve
