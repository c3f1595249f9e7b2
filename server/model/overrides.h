#pragma once

#include <span>

#include "malkus/v1/model.pb.h"
#include "server/model/network.h"
#include "server/model/varied.h"

namespace malkus::model {

// Applies the model's `simulation`, then the run's overrides and what it varies, and chooses the
// columns. The network then refers to all three.
void ApplyOverrides(const v1::SimulationDefaults& defaults, const v1::Overrides& overrides,
                    std::span<const VariedPath> varied, Plans& plans, Network& network,
                    Diagnostics& diagnostics);

}  // namespace malkus::model
