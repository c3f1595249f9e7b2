#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/cli/files.h"
#include "client/cli/row_writer.h"
#include "malkus/simulation_client.h"

namespace malkus::cli {

// Runs a request into `writer`, behind a progress bar with that label, and shows the rows to
// `also`. `output` is the writer's. On success it is committed. After a failure the session's last
// lines say where the rows so far are.
absl::StatusOr<v1::RunSummary> StreamRun(Session& session, const v1::SimulateRequest& request,
                                         std::string_view label, RowWriter& writer, Output& output,
                                         const client::TrajectoryObserver& also = {});

}  // namespace malkus::cli
