#pragma once

#include "absl/status/status.h"
#include "malkus/v1/identification.pb.h"
#include "server/service/rpc/call.h"
#include "server/service/rpc/task.h"

namespace malkus::service {

// IdentificationService. Each starts in Lane::kReading.

Task Fit(Call& call, const v1::FitRequest& request);
Task FitStream(Call& call);
Task Distill(Call& call, const v1::DistillRequest& request);

}  // namespace malkus::service
