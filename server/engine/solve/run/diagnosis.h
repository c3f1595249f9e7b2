#pragma once

#include "server/engine/codegen/rewrite/smooth_system.h"
#include "server/engine/solve/state/fault.h"
#include "server/engine/solve/state/options.h"
#include "server/engine/solve/state/point.h"
#include "server/engine/solve/state/problem.h"
#include "server/engine/solve/state/share.h"

namespace malkus::solve {

// Puts a fault at the point into the modeller's words. To find its cause the point may be moved.
Failure Explain(const Fault& fault, const Problem& problem, const codegen::SmoothSystem& smooth,
                Point& point, Share share);

}  // namespace malkus::solve
