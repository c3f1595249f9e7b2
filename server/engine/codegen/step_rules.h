#pragma once

#include <limits>

// The numbers by which a single run and the lanes both choose their steps.
namespace malkus::codegen {

// Times within this share of each other are the same instant. 3 * 0.1 misses 0.3 by one rounding,
// and a located root by two or three.
inline constexpr double kSameInstant = 4 * std::numeric_limits<double>::epsilon();
// A guard is a handful of operations, each of which rounds.
inline constexpr double kRoundings = 4 * std::numeric_limits<double>::epsilon();
inline constexpr double kShortestStep = 1e-280;  // Clear of underflow.

// Rates that are zero at the start seem to allow any step, and may well be zero at the run's end
// too. Steps therefore start at this share of the time left, and grow by a bounded factor.
inline constexpr double kFirstStepShare = 1.0 / 1024;
inline constexpr double kStepGrowth = 3;
// Where switches end the steps, looking much further ahead only makes more guards suspect.
inline constexpr double kLookAhead = 1.5;

// A guard's return to the border that it last crossed is *small* if it comes from within this many
// tolerances. The solver's own error is a few of them.
inline constexpr double kSmallExcursion = 100;

// With fewer stiff steps than this to go, a second compilation costs more than it could save.
inline constexpr double kStepsWorthSaving = 1000;
inline constexpr double kStepsAtRest = 1e6;
// The Taylor method of that order is stable for h|λ| up to about this.
constexpr double StabilityLimit(int order) { return 0.37 * order + 1.4; }

}  // namespace malkus::codegen
