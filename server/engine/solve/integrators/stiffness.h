#pragma once

#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

// The Taylor method of that order is stable for h|λ| up to about this.
inline double StabilityLimit(int order) { return 0.37 * order + 1.4; }

// The Jacobian's largest eigenvalue, in size, to within a factor of about 2. For CVODE only.
double SpectralRadius(Workspace& workspace, const Problem& problem);

}  // namespace malkus::solve
