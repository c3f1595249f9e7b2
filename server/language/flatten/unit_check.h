#pragma once

#include "server/language/flatten/network.h"

namespace malkus::language {

// Warns of each value that passes unchanged into a port of another unit. A port with no unit has
// that of its source.
void CheckUnits(const Network& network, Diagnostics& diagnostics);

}  // namespace malkus::language
