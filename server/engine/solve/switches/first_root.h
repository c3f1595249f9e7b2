#pragma once

#include <cstdint>
#include <span>

#include "server/engine/solve/switches/polynomial.h"

namespace malkus::solve {

// The search for where g, which starts above zero, first falls through it on (0, h].
//
// With low <= g''/2 on the interval, g(t + d) >= g + g' d + low d². Advancing to the root of that
// parabola never passes a crossing, however many the step holds, and converges quadratically.
struct RootSearch {
  enum class Outcome : std::uint8_t {
    kFound,
    kClear,
    kUndecided,  // As near a tangency. It is left to CarefulFirstRoot().
  };

  Polynomial g;
  double noise = 0;  // The rounding error of g(0).
  Outcome outcome = Outcome::kUndecided;
  double reach = 0;  // The root, or how far g is known to stay above zero.
};

inline constexpr int kSearchesAtOnce = 4;

// Makes up to that many searches, in the lanes of a vector.
void ApproachRoots(std::span<RootSearch* const> searches, double h);

}  // namespace malkus::solve
