#pragma once

#include <cstdint>

namespace malkus::solve {

// What went wrong, before it is put into the modeller's words.
struct Fault {
  enum class Kind : std::uint8_t {
    kStall,         // No integrator can advance, or a guard is not a number.
    kOutsideRoot,   // The base of a root went negative. `index` numbers the switch,
    kChatter,       // as it does here, where the switch or its event comes without end.
    kBarrier,       // The event `other` no longer turns that switch's guard back from its border,
    kClamp,         // or it only puts the guard back there.
    kCascade,       // `index` numbers an event that keeps firing at one instant,
    kConflict,      // or that sets `variable` to another value than the event `other` does,
    kBadSet,        // or that sets it to what is not a finite number,
    kBadDelay,      // or whose delay is negative or no number,
    kBadPriority,   // or whose priority is no number.
    kBadColumn,     // `index` numbers a column that is not finite.
    kBadSample,     // `index` numbers a held value whose next value is not finite.
    kBadPlan,       // `index` numbers a predictor with an undefined state or impossible bounds.
    kNoSolution,    // `index` numbers an unknown for which the equations have no solution,
    kSingular,      // or which they do not determine.
    kNegativeLag,   // `index` numbers a delay,
    kForgotten,     // which may also look back beyond its history,
    kNoEarlyValue,  // or have a signal with no consistent value at the start.
  };

  Kind kind = Kind::kStall;
  int index = 0;
  std::int64_t element = 0;
  int variable = 0;
  int other = 0;
};

}  // namespace malkus::solve
