#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/sweeping/sweep_sink.h"
#include "malkus/connection.h"

namespace malkus::cli {

// Does a sweep for the sinks. Standard error gets its progress, and word of failed runs, lost
// servers and maxima that were left out.
absl::StatusOr<v1::SweepSummary> StreamSweep(const client::Connection& connection,
                                             const v1::SweepRequest& request,
                                             const std::vector<std::unique_ptr<SweepSink>>& sinks,
                                             bool with_bar);

}  // namespace malkus::cli
