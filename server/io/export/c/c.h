#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "malkus/v1/export.pb.h"
#include "server/engine/system/system.h"

namespace malkus::exporter {

// NAME.h, NAME.c and main.c for the flattened model, whose `simulation` has the run's options.
// Options that a run would refuse give INVALID_ARGUMENT.
absl::StatusOr<v1::ExportModelResponse> ToC(const v1::Model& model, const engine::System& system,
                                            std::uint64_t seed);

}  // namespace malkus::exporter
