#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "malkus/v1/model.pb.h"
#include "server/base/limits.h"
#include "server/language/varied.h"

namespace malkus::calibrate {

// The text of a model file that needs no other, and that runs from `t_start` to `t_end` as the
// source does with the estimates and with the overrides' `set` and `init`. An import ignores
// `simulation`, so each value goes into the model's own definitions wherever one can say it.
//
// The estimates' paths have no ".init". The signals of `overrides.inputs` are not written.
absl::StatusOr<std::string> CalibratedModel(const v1::ModelSource& source,
                                            const v1::Overrides& overrides,
                                            std::span<const language::VariedPath> estimates,
                                            double t_start, double t_end,
                                            const base::Limits& limits);

}  // namespace malkus::calibrate
