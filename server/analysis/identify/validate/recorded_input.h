#pragma once

#include <span>

#include "server/analysis/identify/prepare/samples.h"
#include "server/engine/system/system.h"

namespace malkus::identify {

// Adds an input's course over some pieces of one trajectory to a system, and returns its node. The
// system's variables must be the samples' states. A delayed variable may be given another
// `dead_time` than its own.
expr::NodeId AddInput(const Samples& samples, int variable, std::span<const Piece> pieces,
                      engine::System& system, expr::NodeId dead_time = expr::kNoNode);

}  // namespace malkus::identify
