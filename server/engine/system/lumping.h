#pragma once

#include <memory>
#include <span>

#include "server/engine/system/values.h"

namespace malkus::engine {

// Below this, the sum t_start + elapsed keeps 12 digits after the point.
inline constexpr double kFarOrigin = 4096;

// False for most systems of which Lump() would make nothing. It costs next to nothing.
bool MayLump(const System& system);

// A system with the same rows, in which arrays that are read only through sums have become those
// sums, and sums that depend on one moving scalar have become tables. See docs/solver.md.
//
// Null if nothing is gained. The result has the same columns and events, and the same parameters at
// the same numbers, with further ones appended. It holds for any values of the `varied` parameters;
// the others have the given values.
std::shared_ptr<const System> Lump(const System& system, const Values& values,
                                   std::span<const int> varied, double t_start);

}  // namespace malkus::engine
