#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/codegen/structure.h"
#include "server/engine/solve/state/point.h"
#include "server/engine/system/system.h"

namespace malkus::solve {

// Where a finished run stood. Periodic events keep their beat, since it follows from the times.
struct Checkpoint {
  double t_start = 0;
  double elapsed = 0;
  std::vector<double> state;     // Variable by variable.
  std::vector<double> switches;  // Three numbers for each guard: its mode, slack and value.
  // Whether what fires at once, as `t > 0` does, has fired. A run of no length does not get so far.
  bool begun = false;
};

// Gives the point the checkpoint's time and state.
void MoveTo(const Checkpoint& checkpoint, const engine::System& system, Point& point);

std::string Encode(const Checkpoint& checkpoint, const engine::System& system);

// INVALID_ARGUMENT unless the bytes are whole, and are those of a model with the same variables.
absl::StatusOr<Checkpoint> Decode(std::string_view bytes, const engine::System& system);

}  // namespace malkus::solve
