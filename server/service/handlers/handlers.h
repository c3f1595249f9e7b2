#pragma once

#include <vector>

#include "malkus/v1/calibration.pb.h"
#include "malkus/v1/identification.pb.h"
#include "malkus/v1/simulation.pb.h"
#include "server/service/rpc/route.h"

namespace malkus::service {

// Every RPC of the server, with its handler and the lane in which that starts.
std::vector<Route> Routes();

Task Simulate(Call& call, const v1::SimulateRequest& request);
Task Sweep(Call& call, const v1::SweepRequest& request);
Task Fit(Call& call, const v1::FitRequest& request);
Task FitStream(Call& call);
Task Live(Call& call);
Task Distill(Call& call, const v1::DistillRequest& request);
absl::StatusOr<v1::ListColumnsResponse> ListColumns(Call& call,
                                                    const v1::ListColumnsRequest& request);
Task Calibrate(Call& call, const v1::CalibrateRequest& request);

}  // namespace malkus::service
