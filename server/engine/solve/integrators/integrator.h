#pragma once

#include <cstdint>
#include <optional>

#include "server/engine/solve/state/workspace.h"

namespace malkus::solve {

using codegen::kFirstStepShare;
using codegen::kStepGrowth;

// Advances a smooth system, and leaves polynomials over each step in its workspace. Switches,
// events and rows are built on those alone.
class Integrator {
 public:
  virtual ~Integrator() = default;

  // The point was changed from outside, in its state or its modes.
  virtual void Restart() = 0;

  // Returns a step of at most `room` over which the polynomials hold, or nothing if no step can be
  // made from here. The point stays where it is. With no guards, polynomials are due only if the
  // step reaches `next_row`, which like `room` is counted from the point.
  virtual std::optional<double> Propose(double room, double next_row) = 0;

  // Moves the point along the proposed step by h, and probes the guards there. If the polynomials
  // turn out not to hold so far, it moves less. Returns how far it went, or nothing, with the point
  // unchanged, if it could not move at all.
  virtual std::optional<double> Advance(double h) = 0;

  virtual Workspace& workspace() = 0;
};

}  // namespace malkus::solve
