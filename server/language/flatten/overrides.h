#pragma once

#include <span>

#include "malkus/v1/model.pb.h"
#include "server/language/flatten/network.h"
#include "server/language/varied.h"

namespace malkus::language {

// Applies the model's `simulation`, then the run's overrides and what it varies, and chooses the
// columns. The network then refers to all three.
void ApplyOverrides(const v1::SimulationDefaults& defaults, const v1::Overrides& overrides,
                    std::span<const VariedPath> varied, Plans& plans, Network& network,
                    Diagnostics& diagnostics);

}  // namespace malkus::language
