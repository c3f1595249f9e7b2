#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "malkus/v1/control.pb.h"
#include "server/analysis/control/algebra/matrix.h"

namespace malkus::control {

// Q and R, from nothing (the identity), one number, one row (the diagonal) or the whole matrix. A
// fault is INVALID_ARGUMENT.
absl::StatusOr<Matrix> StateWeights(const v1::Matrix& given, std::span<const std::string> states);
absl::StatusOr<Matrix> InputWeights(const v1::Matrix& given, std::span<const std::string> inputs);

}  // namespace malkus::control
