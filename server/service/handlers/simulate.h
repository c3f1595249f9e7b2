#pragma once

#include "malkus/v1/simulation.pb.h"
#include "server/service/rpc/call.h"
#include "server/service/rpc/task.h"

namespace malkus::service {

// The handler of SimulationService.Simulate. It starts in Lane::kSliced.
Task Simulate(Call& call, const v1::SimulateRequest& request);

}  // namespace malkus::service
