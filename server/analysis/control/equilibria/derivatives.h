#pragma once

#include "absl/status/statusor.h"
#include "server/analysis/control/equilibria/plant.h"

namespace malkus::control {

// [A B] at an equilibrium. An entry that is only rounding, as cos(π/2) is, is 0.
//
// Gives FAILED_PRECONDITION if there is no derivative: the point lies on a switch across which the
// rates jump or kink, or a slope is infinite. A switch that they cross smoothly, as in v*abs(v), is
// no obstacle.
//
// Messages call the first `rates` rows rates, and the others by their paths.
absl::StatusOr<Matrix> DerivativesAt(Plant& plant, const Vector& point, Index rates);

}  // namespace malkus::control
