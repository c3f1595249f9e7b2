#pragma once

#include "absl/status/status.h"
#include "server/engine/system/system.h"

namespace malkus::exporter {

// The C has no queue: the events of an instant fire together. That is the same for a queued event
// that does not wait, and that no other event can set off, cancel or give other values. Any other
// is refused. Factors under `scale` are moved into the values.
absl::Status MakeEventsPlain(engine::System& system);

}  // namespace malkus::exporter
