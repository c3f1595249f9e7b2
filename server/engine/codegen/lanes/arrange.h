#pragma once

#include "server/engine/codegen/routine.h"

namespace malkus::codegen::lanes {

// Drops all that neither the outputs nor the status need, and gives each node its scope. That is
// the innermost one that holds all its uses, but outside the loops in which it does not change: the
// global code motion of Click (1995).
Routine Arrange(const Routine& draft);

}  // namespace malkus::codegen::lanes
