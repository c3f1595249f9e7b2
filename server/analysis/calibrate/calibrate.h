#pragma once

#include <functional>
#include <span>

#include "absl/status/statusor.h"
#include "malkus/v1/calibration.pb.h"
#include "server/base/executor.h"
#include "server/base/limits.h"
#include "server/engine/codegen/kernels/cache.h"
#include "server/io/tables/table.h"

namespace malkus::calibrate {

// `tables` are the request's data, read. `report` is called about ten times a second, by one thread
// at a time.
absl::StatusOr<v1::CalibrationResult> Calibrate(
    const v1::CalibrateRequest& request, std::span<const tables::Table> tables,
    const base::Limits& limits, codegen::Cache& cache, const base::Executor& executor,
    const std::function<void(const v1::CalibrationProgress&)>& report);

}  // namespace malkus::calibrate
