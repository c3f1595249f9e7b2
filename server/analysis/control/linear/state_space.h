#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/analysis/control/linear/parts.h"
#include "server/base/limits.h"

namespace malkus::control {

// x' = a x + b u and y = c x + d u. With a period, the first gives the next x.
struct StateSpace {
  Matrix a, b, c, d;
  double period = 0;
  // The model's variables come first. The other states are earlier values, which a map may need.
  std::vector<std::string> states;
  Index own = 0;
  Vector equilibrium;
  Vector output_values;
};

// Of the state that is a value so long before the period's start.
std::string NameOfEarlier(const std::string& path, double age);

// The exact map over the parts' period. INVALID_ARGUMENT if a delay lies in a continuous loop,
// whose state is a whole stretch of history, or if the map has too many states.
absl::StatusOr<StateSpace> MapOf(const LinearParts& parts, const base::Limits& limits);

// The model at a state of rest: a map if it has a period or one is wanted. INVALID_ARGUMENT if it
// has none, and a delay matters.
absl::StatusOr<StateSpace> StateSpaceAt(const Question& question, const Vector& state,
                                        const PartsWanted& wanted, const base::Limits& limits);

}  // namespace malkus::control
