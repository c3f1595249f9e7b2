#pragma once

#include <cstdint>

namespace malkus::solve {

// Most crossings are of a guard that keeps going one way, at much the same speed, for the whole
// step. It then has one root at most, and iteration finds that with no need for bounds.
struct SteadyRoot {
  enum class Outcome : std::uint8_t {
    kFound,
    kClear,      // The guard falls well short of the border.
    kUndecided,  // It is not steady, or it gets to the border at about the step's end.
  };

  Outcome outcome = Outcome::kUndecided;
  double time = 0;
  double speed = 0;
};

// Where the terms c[k * stride] t^k, for 0 < k <= degree, add up to `gap` on (0, h]. The gap has
// the sign of the first term, and the rounding error `noise`. Times up to `window` apart are the
// same.
SteadyRoot FindSteadyRoot(const double* c, std::int64_t stride, int degree, double gap,
                          double noise, double h, double window);

}  // namespace malkus::solve
