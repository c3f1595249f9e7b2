#pragma once

#include "server/language/plan/plan.h"

namespace malkus::language {

// For a component with `mpc`, once its model is found and its own ports are declared. Parses the
// bounds, the costs and the conditions, and adds the moves and the inputs that all those need.
void PlanPrediction(Plan& plan, Plans& plans, Diagnostics& diagnostics);

}  // namespace malkus::language
