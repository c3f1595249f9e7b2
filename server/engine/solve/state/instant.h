#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "server/engine/solve/state/checkpoint.h"

namespace malkus::solve {

// A run as it arrived at a time, before the events and ticks of that time.
struct Instant {
  Checkpoint point;                       // What Point::Save() fills in.
  std::vector<bool> conditions;           // See Conditions::Held().
  std::vector<std::int64_t> passed_zero;  // See Switches::passed_zero().
  std::int64_t fired = 0;                 // The events that have fired since.
};

// What a live run needs beside a Checkpoint, so that its next step means what it would have meant.
struct LiveCheckpoint {
  std::optional<Instant> instant;
  // Only before the time has moved. For each element of the state and then of the held values, the
  // start value that has been set, or NaN.
  std::optional<std::vector<double>> starts;
};

}  // namespace malkus::solve
