#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "malkus/v1/export.pb.h"
#include "server/io/export/c/component.h"

namespace malkus::exporter {

// NAME.h and NAME.c for a component that needs no solver: a function that starts it, and one for
// each tick.
absl::StatusOr<v1::ExportModelResponse> ToDeviceC(const Component& component, std::uint64_t seed,
                                                  bool single_precision);

}  // namespace malkus::exporter
