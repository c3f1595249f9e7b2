#pragma once

#include "server/engine/system/lumping/terms.h"
#include "server/engine/system/values.h"

namespace malkus::engine {

// Where all elements of an array in the rates switch by one scalar, as in x > c, makes the array a
// function of that scalar's cell, and each sum of it a table over the cells. An array of switches
// then becomes one. False if there is none.
bool Tabulate(System& system, const Values& values, Terms& terms, double t_start);

}  // namespace malkus::engine
