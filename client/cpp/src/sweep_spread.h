#pragma once

#include <vector>

#include "malkus/sweep_client.h"

namespace malkus::client {

// Does one sweep on several servers, as SweepClient describes. It closes their connections.
absl::StatusOr<v1::SweepSummary> SpreadSweep(const std::vector<Connection>& servers,
                                             const v1::SweepRequest& request,
                                             const SweepObserver& observer,
                                             const SpreadOptions& options);

}  // namespace malkus::client
