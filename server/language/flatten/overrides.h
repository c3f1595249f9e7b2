#pragma once

#include <span>
#include <string>
#include <string_view>

#include "malkus/v1/model.pb.h"
#include "server/language/flatten/network.h"
#include "server/language/varied.h"

namespace malkus::language {

// Applies the model's `simulation`, then the run's overrides and what it varies, and chooses the
// columns. The network then refers to all three.
void ApplyOverrides(const v1::SimulationDefaults& defaults, const v1::Overrides& overrides,
                    std::span<const VariedPath> varied, Plans& plans, Network& network,
                    Diagnostics& diagnostics);

// Why a run cannot give the slot of that number a value. `verb` begins the remedy.
std::string WhyNotSettable(const Network& network, int number, std::string_view verb);

}  // namespace malkus::language
