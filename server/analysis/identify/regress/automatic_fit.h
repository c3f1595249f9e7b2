#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "server/analysis/identify/regress/library.h"
#include "server/analysis/identify/regress/regression.h"
#include "server/base/executor.h"

namespace malkus::identify {

// SINDy with nothing to tune. It cuts the data at jumps and glitches, estimates the noise, fits
// each state's weak equations, and fits again without any stretch that obeys other laws than the
// rest. No step depends on the units of a column or of time.
absl::StatusOr<std::unique_ptr<Regression>> FitAutomatically(const Samples& samples,
                                                             const Library& library,
                                                             base::Executor& executor,
                                                             Remarks& remarks);

}  // namespace malkus::identify
