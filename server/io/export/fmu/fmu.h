#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "malkus/v1/export.pb.h"
#include "server/language/flatten/analysis.h"

namespace malkus::exporter {

// The overrides under which a model becomes an FMU. An input of the root that has no value starts
// at 0. Unless the overrides say what to record, the root's outputs are recorded too.
// `analysis` is that of the model under `overrides`, which may leave such inputs without a value.
v1::Overrides OverridesOfFmu(const language::Analysis& analysis, v1::Overrides overrides);

// NAME.fmu, with its sources. The analysis has knobs that keep to the model's formulas, and the
// model's `simulation` has the run's options.
absl::StatusOr<v1::ExportModelResponse> ToFmu(const language::Analysis& analysis, v1::Model model,
                                              int version, std::uint64_t seed);

}  // namespace malkus::exporter
