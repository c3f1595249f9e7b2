#pragma once

#include <span>

#include "server/engine/codegen/rewrite/smooth_system.h"

// Where a rate is not Lipschitz, no method can follow the solution within its own error of that
// point. There the rate is replaced by a linear one, which changes the solution by that error.
namespace malkus::codegen {

// A direction, such as u/sqrt(u**2 + v**2), has no limit at zero. Within a few tolerances ε of
// there it becomes u/ε, so that friction in a plane holds a body with whatever force it takes.
// Rewrites the rates, which are not frozen yet, and the other nodes given.
void SoftenDirections(SmoothSystem& system, std::span<NodeId* const> others);

// A root has an infinite slope at zero, on which Newton's iteration cycles. Within its base's
// tolerance of zero it becomes its chord. Rewrites the frozen rates.
void SoftenRoots(SmoothSystem& system);

}  // namespace malkus::codegen
