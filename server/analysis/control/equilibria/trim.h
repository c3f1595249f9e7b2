#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/analysis/control/equilibria/subject.h"

namespace malkus::control {

struct OperatingPoint {
  Vector state;
  Vector drift;  // The steady rate of each state, which is 0 if it rests.
  // If it lies far from the guess: a sentence that says so, and suggests a trim.
  std::string far;
};

// The equilibrium at which the question's holds are met. Its free inputs are left with the values
// that this takes. If there is none, variables that no rate reads need not rest.
absl::StatusOr<OperatingPoint> FindOperatingPoint(Question& question, const Engine& engine);

}  // namespace malkus::control
