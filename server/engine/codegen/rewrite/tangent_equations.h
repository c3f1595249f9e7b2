#pragma once

#include <cstdint>

#include "server/engine/codegen/rewrite/smooth_system.h"
#include "server/engine/expr/tangent.h"

// The variational equations: s' = (∂f/∂x) s + ∂f/∂p, and the like for residuals, held values,
// delays and columns. They are taken from the frozen system, so they hold within one mode, and
// while the state slides they are those of Filippov's mix. solve::Saltation adds the jumps between
// modes.
namespace malkus::codegen {

// The room that the tangents of the unknowns take in the point, whether or not the state may slide.
std::int64_t PlacesForTangentsOfUnknowns(SmoothSystem& system, int directions);

// Replaces the stand-ins of engine::WithTangents(), and adds the unknowns' tangents. The result
// gives the tangent of any other node, and refers to the system's graph.
expr::Tangent WriteTangentEquations(const engine::Tangents& own, SmoothSystem& system);

}  // namespace malkus::codegen
