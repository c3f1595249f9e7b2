#pragma once

#include <memory>
#include <vector>

#include "client/cli/results/sweep/sink.h"
#include "client/cli/session/session.h"

namespace malkus::cli {

// Runs a sweep into the sinks, and says on standard error how many runs failed. If all did, the
// sweep has failed too, so the sinks replace no file.
absl::Status StreamSweep(Session& session, const v1::SweepRequest& request,
                         const std::vector<std::unique_ptr<SweepSink>>& sinks, bool with_bar);

}  // namespace malkus::cli
