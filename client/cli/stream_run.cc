#include "client/cli/stream_run.h"

#include "client/cli/terminal.h"

namespace malkus::cli {

absl::StatusOr<v1::RunSummary> StreamRun(Session& session, const v1::SimulateRequest& request,
                                         std::string_view label, RowWriter& writer, Output& output,
                                         const client::TrajectoryObserver& also) {
  // Rows on the terminal are their own sign of progress, and a bar would garble them.
  ProgressBar bar(/*wanted=*/!output.is_terminal());
  double t_start = 0;
  double t_end = 0;
  bool begun = false;
  const auto on_header = [&](const v1::TrajectoryHeader& header) {
    t_start = header.t_start();
    t_end = header.t_end();
    MALKUS_TRY(writer.Begin(header));
    begun = true;
    return also.on_header ? also.on_header(header) : absl::OkStatus();
  };
  const auto on_rows = [&](const client::RowBlock& rows) {
    bar.Update(label, (rows.t_reached() - t_start) / (t_end - t_start));
    MALKUS_TRY(writer.Add(rows));
    return also.on_rows ? also.on_rows(rows) : absl::OkStatus();
  };
  absl::StatusOr<v1::RunSummary> summary =
      client::SimulationClient(session.connection).Simulate(request, {on_header, on_rows});

  absl::Status status = summary.status();
  if (begun) status.Update(writer.End(summary));
  if (status.ok()) status = output.Commit();
  if (status.ok()) return summary;
  if (!output.partial_path().empty()) {
    session.last_lines.push_back("the rows so far are in " + output.partial_path());
  }
  return status;
}

}  // namespace malkus::cli
