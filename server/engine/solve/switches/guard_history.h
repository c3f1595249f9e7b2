#pragma once

#include <algorithm>
#include <cstdint>

#include "server/engine/solve/state/rounding.h"

namespace malkus::solve {

using codegen::kRoundings;

// What the solver remembers of one guard.
struct GuardHistory {
  // A guard this close to a border is on it.
  double Band(double magnitude) const { return std::max(slack, kRoundings * magnitude); }

  // How far on the wrong side of its border the guard may be, from the error of its last crossing.
  double slack = 0;
  double border = 0;  // Along which it slides.
  double flipped_at = -1;
  double speed_below = 0;     // With which it last came up to a border.
  std::int8_t direction = 0;  // Of the last flip.
  std::int8_t reversals = 0;  // Flips back and forth since it came to the border.
  bool on_border = false;     // It has not been seen clear of it since.
  bool landed = false;        // The Taylor method has just brought this root to zero.
  // The number of the crossing after which it left the region that holds the border itself.
  std::int64_t left_rest_after = -1;
  int small_returns = 0;    // In a row: see Switches::small_returns().
  int instant_returns = 0;  // The last of those, which took no time.
};

}  // namespace malkus::solve
