#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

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

// For a run that needs the elements of lumped arrays, and must still take the course of one that
// does not.
struct Followed {
  std::shared_ptr<const System> leader;  // Lumped, with the scalar columns alone.
  // The same with all columns, and with the lumped arrays, which nothing else there reads.
  std::shared_ptr<const System> follower;
  // The follower's number for each variable of the leader, and for each one as written.
  std::vector<int> places;
  std::vector<int> homes;
};

// Nothing if no array is lumped, or if the system has more than variables with rates.
std::optional<Followed> LumpAndFollow(const System& system, const Values& values, double t_start);

}  // namespace malkus::engine
