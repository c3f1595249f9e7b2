#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "server/control/plant.h"

namespace malkus::control {

struct Equilibrium {
  Vector point;           // The states, and then the inputs.
  Index totals_kept = 0;  // How many conserved sums of the states have their values at the guess.
};

// The equilibrium nearest the plant's start: nearest in the states that are `named`, and among
// those in all. If the model conserves sums of its states, those that keep them come first, since
// no others can be reached.
//
// The search starts at the guess, and then at seeded random points around it, as many as a fixed
// amount of work allows. If all fail it gives FAILED_PRECONDITION, which proves nothing.
absl::StatusOr<Equilibrium> FindEquilibrium(Plant& plant, const std::vector<bool>& named);

}  // namespace malkus::control
