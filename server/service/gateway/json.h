#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace malkus::gateway {

// Converts between Protobuf's JSON mapping and its binary form, with no message in between. `type`
// is a full name, such as "malkus.v1.SimulateRequest". Thread-safe.

// INVALID_ARGUMENT for what Protobuf would pass over in silence, too: an unknown field, and a null
// or a list in a list. It calls base::Poll(), and throws as that does at the deadline.
absl::StatusOr<std::string> FromJson(const std::string& type, std::string_view json,
                                     std::chrono::steady_clock::time_point deadline);

// One line.
absl::StatusOr<std::string> ToJson(const std::string& type, const std::string& binary);

}  // namespace malkus::gateway
