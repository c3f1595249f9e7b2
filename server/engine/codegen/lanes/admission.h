#pragma once

#include <span>
#include <vector>

#include "server/engine/codegen/lanes/setup.h"
#include "server/engine/codegen/rewrite/smooth_system.h"

namespace malkus::codegen::lanes {

// Whether the routine can do runs of the system.
bool Admits(const engine::System& system, const Structure& structure, int order);

// Runs begin from formulas that no structure holds. This makes them further columns. Those that the
// varied parameters do not change become new parameters, so that other values need no new code.
engine::System WithStartAsColumns(engine::System system, const engine::Values& values,
                                  std::span<const int> varied);

Report ReportOf(const Structure& structure);

struct Start {
  std::vector<NodeId> states;
  std::vector<NodeId> held;
  std::vector<engine::Clock> clocks;
};
// Takes those columns away again.
Start TakeStart(const Structure& structure, SmoothSystem& system);

}  // namespace malkus::codegen::lanes
