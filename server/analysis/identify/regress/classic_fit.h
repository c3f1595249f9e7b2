#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "server/analysis/identify/regress/library.h"
#include "server/analysis/identify/regress/regression.h"
#include "server/base/executor.h"

namespace malkus::identify {

struct ClassicOptions {
  double threshold = 0;
  double ridge = 0.05;  // PySINDy's.
};

// SINDy as Brunton, Proctor and Kutz gave it, with PySINDy's conventions. A row's rate is the slope
// of the parabola through three rows. Ridge regression and the removal of coefficients below the
// threshold alternate for up to 20 rounds, and the survivors are refitted without the ridge.
//
// The library must not be pruned. Memory grows with the square of the terms, and not with the rows.
absl::StatusOr<std::unique_ptr<Regression>> FitClassic(const Samples& samples,
                                                       const Library& library,
                                                       const ClassicOptions& options,
                                                       base::Executor& executor, Remarks& remarks);

}  // namespace malkus::identify
