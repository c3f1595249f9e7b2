#pragma once

#include <string_view>

#include "client/cli/session/session.h"
#include "malkus/simulation_client.h"

namespace malkus::cli {

// Runs a request into the output, behind a progress bar with that label, and shows the rows to
// `also`. On success the output is committed.
absl::StatusOr<v1::RunSummary> StreamRun(Session& session, v1::SimulateRequest request,
                                         std::string_view label, Output& output,
                                         const client::TrajectoryObserver& also = {});

}  // namespace malkus::cli
