#pragma once

#include "server/engine/system/lumping/terms.h"
#include "server/engine/system/values.h"

namespace malkus::engine {

// Replaces the sums in the rates whose elements all switch by one scalar, as in sum(x > c), by
// tables over that scalar's cells. An array of switches then becomes one. False if there is none.
bool Tabulate(System& system, const Values& values, Terms& terms, double t_start);

}  // namespace malkus::engine
