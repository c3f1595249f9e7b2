#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/system/system.h"

namespace malkus::exporter {

// In C the state also has the *extras*: what is not integrated, but is no function of the time and
// the variables either. They become the last variables of the system, in the order of these groups.
struct CExtras {
  struct Group {
    std::size_t first = 0;   // The number of its first variable.
    std::int64_t count = 0;  // Of elements.
  };

  Group held;
  Group clocks;    // 1 for each that has ticked at the last tick.
  Group starts;    // The values of start().
  Group unknowns;  // Their rates are the residuals.
  Group delayed;   // Their rates are the signals.
  Group early;     // 1 while a delay looks back to before the start. Their rates are the lags.

  // Each of these has a node for each variable of its group.
  std::vector<expr::NodeId> next_held;
  std::vector<expr::NodeId> periods;
  std::vector<expr::NodeId> offsets;
  std::vector<expr::NodeId> start_values;
  // Of the residuals, along the direction that the leaves kInput give for the unknowns.
  std::vector<expr::NodeId> slopes;
  // Rounding changes a residual by about this many times the precision of a double.
  std::vector<expr::NodeId> sizes;
  // For each delayed element, whether its signal is constant between ticks.
  std::vector<bool> is_stepwise;

  std::int64_t count() const {
    return held.count + clocks.count + starts.count + unknowns.count + 2 * delayed.count;
  }
};

// Leaves the system with no leaves of its own but variables and parameters. One with more unknowns
// or delays than the C can hold gives INVALID_ARGUMENT. The parameters `inputs` may vary smoothly.
absl::StatusOr<CExtras> MakeExtras(engine::System& system, std::span<const int> inputs);

}  // namespace malkus::exporter
