#pragma once

#include "absl/status/statusor.h"
#include "malkus/v1/sweep.pb.h"
#include "server/analysis/sweep/plan.h"
#include "server/base/limits.h"

namespace malkus::service {

// Checks a request, and reads its table and its model. It belongs in Lane::kReading. Nothing in the
// plan depends on the request's selection.
absl::StatusOr<sweep::Plan> PlanSweep(const v1::SweepRequest& request, const base::Limits& limits);

// It refers to both arguments.
sweep::ShapeMaker ShapeMakerOf(const v1::SweepRequest& request, const base::Limits& limits);

// Those that the sweep has.
sweep::Runs SelectedRuns(const v1::RunSelection& selection, std::uint64_t run_count);

}  // namespace malkus::service
