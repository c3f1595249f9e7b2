#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "server/analysis/control/algebra/riccati.h"

namespace malkus::control {

// Solves the problem, or says by FAILED_PRECONDITION which mode stands in the way: one that does
// not decay and that the inputs cannot move, or one on the imaginary axis that costs nothing.
absl::StatusOr<Regulator> DesignRegulator(const LqrProblem& problem,
                                          std::span<const std::string> states);

}  // namespace malkus::control
