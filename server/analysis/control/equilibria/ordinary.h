#pragma once

#include "absl/status/status.h"
#include "server/engine/system/system.h"

namespace malkus::control {

// Leaves the system with rates and events alone, which is all that can be linearised. A few linear
// equations are solved in the graph. Whatever else it has is named in an INVALID_ARGUMENT.
absl::Status MakeOrdinary(engine::System& system);

}  // namespace malkus::control
