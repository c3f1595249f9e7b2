#pragma once

#include "server/engine/system/lumping/terms.h"
#include "server/engine/system/system.h"

namespace malkus::engine {

// Replaces each array variable that is read only through sums, and whose elements obey one linear
// law, by those sums. With scalars a and b,
//
//   m' = a m + b B   gives   sum(c m)' = a sum(c m) + b sum(c B).
//
// The first sum takes the array's number, and the others are appended. False if there is no such
// array; the system's graph may have grown even then.
bool LumpArrays(System& system, Terms& terms);

}  // namespace malkus::engine
