#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "malkus/v1/control.pb.h"
#include "server/analysis/control/algebra/riccati.h"

// The stages of a regulator's design: its weights, its gain and its law.
namespace malkus::control {

struct WeightKind {
  std::string field;      // Of the request, as a mention.
  std::string_view noun;  // For what is weighed.
  bool definite;
};

// Q or R, from nothing (the identity), one number, one row (the diagonal) or the whole matrix. A
// fault is INVALID_ARGUMENT.
absl::StatusOr<Matrix> Weights(const v1::Matrix& given, std::span<const std::string> names,
                               const WeightKind& kind);

// Solves the problem, or says by FAILED_PRECONDITION which mode stands in the way: one that does
// not decay and that the inputs cannot move, or one on the imaginary axis that costs nothing.
absl::StatusOr<Regulator> DesignRegulator(const LqrProblem& problem,
                                          std::span<const std::string> states);

using Bounds = google::protobuf::RepeatedPtrField<v1::InputBounds>;
using Laws = google::protobuf::RepeatedPtrField<v1::Definition>;

// INVALID_ARGUMENT unless the bounds fit the inputs, and allow their values at the equilibrium.
absl::Status CheckBounds(const Bounds& bounds, const v1::Linearization& linearization);

// u = u* - K (x - x*) for each input, within its bounds, and with every digit. `names` has one for
// each state and then for each input.
Laws WriteLaws(const v1::Linearization& linearization, const v1::Matrix& gain, const Bounds& bounds,
               std::span<const std::string> names);

}  // namespace malkus::control
