#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "malkus/v1/model.pb.h"

namespace malkus::cli {

// The FMU with a shared library for this machine, which $CC or else cc compiles from its sources.
// The status says why there can be none.
absl::StatusOr<std::string> WithBinary(const v1::File& fmu, int fmi_version);

}  // namespace malkus::cli
