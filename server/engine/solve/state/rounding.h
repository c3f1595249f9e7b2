#pragma once

#include <cmath>
#include <limits>

namespace malkus::solve {

inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kShortestStep = 1e-280;  // Clear of underflow.

// Near its start, a run's time counts as this share of its span at least, where the question is
// what is too short to matter. Far shorter steps would overflow the coefficients of their
// polynomials.
inline constexpr double kLeastAgeOfRun = 1e-14;

// Times this close to t are the same instant. 3 * 0.1 misses 0.3 by one rounding, and a located
// root by two or three.
inline double SameInstant(double t) { return 4 * kEpsilon * std::abs(t); }

}  // namespace malkus::solve
