#pragma once

#include <vector>

#include "server/engine/codegen/rewrite/smooth_system.h"

// An element's tolerance is its floor plus rtol times its size. A stated atol is every floor.
// Without one the tolerance is *relative*: any variable may be about to grow back from near zero,
// so a floor is only what cannot be helped. That is the rounding noise of the rate over a step, and
// something to start from for an element that has had no size yet.
namespace malkus::codegen {

// Clear of underflow.
inline constexpr double kLeastTolerance = 1e-300;
// For an element at zero. It is far below any quantity in any units, yet t**7 reaches it in a step
// that the rounding of the time allows.
inline constexpr double kToleranceAtZero = 1e-100;

// The size of a series is what it reaches in this share of the expected step. Its start alone would
// allow no step from zero.
inline constexpr double kShareOfStepForSize = 1e-3;

// In a relative tolerance, what has been this share of its peak counts as a size too, wherever the
// question is only whether a value is zero but for the solver's error.
inline constexpr double kShareOfPeak = 1e-2;

// A peak is noted with this much to spare, so that what depends on it seldom changes.
inline constexpr double kHeadroom = 2;

// A variable that *drains* by a root of itself, as a tank's level does, reaches zero in a finite
// time, and what it was just before is then forgotten. Its floor is rtol times this share of its
// peak.
inline constexpr double kDrainShare = 1e-4;

// That share for each variable that drains, and 0 for the others. The rates are not frozen yet.
std::vector<NodeId> FindDrainShares(SmoothSystem& system);

// The part of a relative floor that is not noise, for a block of the state whose values at the
// start of the step are `start`.
Expr LeastFloor(SmoothSystem& system, Block block, Expr start);

// The size of the terms of which x is made: the scale of a guard, whose own value is near zero
// whenever it matters. Unlike an error, it does not grow with the argument of a function.
Expr Magnitude(Expr x, expr::NodeMap& known);

}  // namespace malkus::codegen
