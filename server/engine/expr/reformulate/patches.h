#pragma once

#include <vector>

#include "server/engine/expr/reformulate/excerpt.h"

// The zeros of a divisor are found by undoing its operations. Where the Laurent series of a formula
// around it has no negative powers, the Taylor polynomial takes the formula's place near that zero.
namespace malkus::expr {

// A formula's polynomial at one centre, and where it is used.
struct Patch {
  Expr h;  // The distance from the centre.
  Expr polynomial;
  std::vector<Expr> conditions;  // All must hold. None, if the polynomial is the formula.
};

// Adds a patch for each zero of the divisor at which f has a removable singularity, unless one of
// those in the list covers it. All are formulas of the excerpt.
void FindPatches(Excerpt& excerpt, Expr f, Expr divisor, std::vector<Patch>& patches);

// The formula, of the model's graph, with each patch chosen where it applies.
Expr Patched(Excerpt& excerpt, Expr formula, std::vector<Patch> patches);

}  // namespace malkus::expr
