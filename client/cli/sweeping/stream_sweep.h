#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/sweeping/sweep_sink.h"
#include "malkus/connection.h"

namespace malkus::cli {

// Runs a sweep into the sinks, and says on standard error how many runs failed. If all did, the
// sweep has failed too, so the sinks replace no file. `summary` is filled if the runs all ended.
absl::Status StreamSweep(const client::Connection& connection, const v1::SweepRequest& request,
                         const std::vector<std::unique_ptr<SweepSink>>& sinks, bool with_bar,
                         v1::SweepSummary& summary);

}  // namespace malkus::cli
