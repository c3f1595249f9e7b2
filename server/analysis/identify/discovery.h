#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "server/analysis/identify/regress/library.h"
#include "server/analysis/identify/regress/regression.h"
#include "server/base/executor.h"
#include "server/engine/codegen/kernels/cache.h"

namespace malkus::identify {

// The automatic fit, with a library that grows. `library` is the quadratic one. Where the data
// demand more, it gets further terms, and the samples get unmeasured states.
absl::StatusOr<std::unique_ptr<Regression>> Discover(Samples& samples, Library& library,
                                                     std::int64_t max_terms, codegen::Cache& cache,
                                                     base::Executor& executor, Remarks& remarks);

}  // namespace malkus::identify
