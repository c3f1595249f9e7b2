#pragma once

#include <optional>

#include "server/engine/solve/switches/crossings.h"
#include "server/engine/solve/switches/guards.h"

namespace malkus::solve {

// Notes that a guard has come to a border. It is a fault if the guard keeps coming back so soon
// that the run would never end: chatter at a jump, or a pile-up of events.
std::optional<Fault> NoteArrival(Guards& guards, const Crossing& crossing);

}  // namespace malkus::solve
