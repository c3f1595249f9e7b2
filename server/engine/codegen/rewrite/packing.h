#pragma once

#include <span>
#include <vector>

#include "server/engine/codegen/rewrite/smooth_system.h"

namespace malkus::codegen {

// Superword-level parallelism: the roots, with like non-linear operations on scalars done as one
// operation on an array. So a model that is written out body by body gets vector loops too.
std::vector<NodeId> PackLikeTerms(SmoothSystem& system, std::span<const NodeId> roots);

}  // namespace malkus::codegen
