#pragma once

#include <span>
#include <vector>

#include "server/engine/codegen/rewrite/freeze.h"
#include "server/engine/codegen/rewrite/smooth_system.h"

namespace malkus::codegen {

// A *timed comparison*, such as t >= 3, has two sides that are linear in time and read no variable.
// The instant at which it changes is known beforehand, so it needs no guard.

// Freezes events' conditions, but for the timed comparisons that `and`, `or` and `not` combine.
std::vector<NodeId> FreezeAllButTimed(SmoothSystem& system, std::span<const NodeId> conditions,
                                      Freezer& freezer);

// Those that the system's conditions are left with, in ascending order.
std::vector<NodeId> TimedComparisons(const SmoothSystem& system);

}  // namespace malkus::codegen
