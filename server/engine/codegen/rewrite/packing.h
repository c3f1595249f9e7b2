#pragma once

#include <span>
#include <vector>

#include "server/engine/codegen/rewrite/smooth_system.h"

namespace malkus::codegen {

// The roots, with like non-linear operations on scalars done as one operation on an array. So a
// model that is written out body by body gets vector loops, as a replicated one does.
std::vector<NodeId> PackLikeTerms(SmoothSystem& system, std::span<const NodeId> roots);

}  // namespace malkus::codegen
