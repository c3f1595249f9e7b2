#pragma once

#include "absl/status/statusor.h"
#include "server/analysis/control/equilibria/subject.h"

namespace malkus::control {

struct Equilibrium {
  Vector point;           // The states, and then the inputs.
  Index totals_kept = 0;  // How many conserved sums of the states have their values at the guess.
};

// With `may_run`, and if the guess names no state, this is the equilibrium at which a run from the
// start settles.
//
// Otherwise, or if the run settles nowhere, it is the one nearest the plant's start: nearest in the
// states that are named, and among those in all. If the model conserves sums of its states, those
// that keep them come first, since no others can be reached. That search starts at the guess, and
// then at seeded random points around it, as many as a fixed amount of work allows. If all fail it
// gives FAILED_PRECONDITION, which proves nothing.
absl::StatusOr<Equilibrium> FindEquilibrium(const Subject& subject, const Engine& engine,
                                            bool may_run = true);

}  // namespace malkus::control
