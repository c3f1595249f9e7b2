#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "malkus/v1/control.pb.h"

namespace malkus::control {

using Bounds = google::protobuf::RepeatedPtrField<v1::InputBounds>;
using Laws = google::protobuf::RepeatedPtrField<v1::Definition>;

// INVALID_ARGUMENT unless the bounds fit the inputs, and allow their values at the equilibrium.
absl::Status CheckBounds(const Bounds& bounds, const v1::Linearization& linearization);

// u = u* - K (x - x*) for each input, within its bounds, and with every digit. `names` has one for
// each state and then for each input.
Laws WriteLaws(const v1::Linearization& linearization, const v1::Matrix& gain, const Bounds& bounds,
               std::span<const std::string> names);

}  // namespace malkus::control
