#pragma once

#include "server/identify/fit.h"
#include "server/service/call.h"
#include "server/service/task.h"

namespace malkus::service {

// Runs the request's model on the workers, and makes its rows the task of a fit. It starts in
// Lane::kReading.
Task SimulateForFit(Call& call, const v1::DistillRequest& request, identify::Workplace& workplace,
                    identify::FitTask& task, v1::RunStatistics& statistics);

}  // namespace malkus::service
