#pragma once

#include "server/codegen/smooth_system.h"
#include "server/solve/fault.h"
#include "server/solve/options.h"
#include "server/solve/point.h"
#include "server/solve/problem.h"
#include "server/solve/share.h"

namespace malkus::solve {

// Puts a fault at the point into the modeller's words. To find its cause the point may be moved.
Failure Explain(const Fault& fault, const Problem& problem, const codegen::SmoothSystem& smooth,
                Point& point, Share share);

}  // namespace malkus::solve
