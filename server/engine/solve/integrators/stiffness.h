#pragma once

#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

using codegen::StabilityLimit;

// The Jacobian's largest eigenvalue, in size, to within a factor of about 2. For CVODE only.
double SpectralRadius(Workspace& workspace, const Problem& problem);

}  // namespace malkus::solve
