#pragma once

#include <cmath>
#include <limits>

#include "server/engine/codegen/step_rules.h"

namespace malkus::solve {

inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
using codegen::kShortestStep;

// Near its start, a run's time counts as this share of its span at least, where the question is
// what is too short to matter. Far shorter steps would overflow the coefficients of their
// polynomials.
inline constexpr double kLeastAgeOfRun = 1e-14;

// Times this close to t are the same instant.
inline double SameInstant(double t) { return codegen::kSameInstant * std::abs(t); }

}  // namespace malkus::solve
