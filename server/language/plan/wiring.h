#pragma once

#include "server/language/plan/plan.h"

namespace malkus::language {

// Completes a plan whose children have their plans: declares its ports, parses its expressions,
// and resolves its names, wires and events.
void PlanWiring(Plan& plan, Plans& plans, Diagnostics& diagnostics);

}  // namespace malkus::language
