#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "client/cpp/src/channel.h"
#include "malkus/sweep_client.h"

namespace malkus::client {

// Does one sweep on several servers, as SweepClient describes. It closes their channels.
// Results that wait for earlier ones take about `buffer_bytes` at most. Then their servers wait.
absl::StatusOr<v1::SweepSummary> SpreadSweep(const std::vector<std::shared_ptr<Channel>>& servers,
                                             const v1::SweepRequest& request,
                                             const SweepObserver& observer,
                                             std::size_t buffer_bytes = std::size_t{8} << 20);

}  // namespace malkus::client
