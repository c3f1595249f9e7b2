#pragma once

#include <span>
#include <vector>

#include "server/engine/codegen/rewrite/smooth_system.h"

namespace malkus::codegen {

// The roots, with one non-linear operation serving all that differ from it only by the order of
// operands, a sign, a fixed factor or a roll. So the pull of a on b is computed with that of b on
// a, and sin(roll(x, -1) - x) as -roll(sin(roll(x, 1) - x), -1).
//
// Values are kept to within rounding. If nothing is saved, the roots are returned as they are.
std::vector<NodeId> ShareSymmetricTerms(SmoothSystem& system, std::span<const NodeId> roots);

}  // namespace malkus::codegen
