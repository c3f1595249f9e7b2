#include "client/cli/results/stream_run.h"

#include "client/cli/io/row_writer.h"
#include "client/cli/io/terminal.h"

namespace malkus::cli {

absl::StatusOr<v1::RunSummary> StreamRun(Session& session, v1::SimulateRequest request,
                                         std::string_view label, Output& output,
                                         const client::TrajectoryObserver& also) {
  // Rows on the terminal are their own sign of progress, and a bar would garble them.
  ProgressBar bar(/*wanted=*/!output.is_terminal());
  const std::unique_ptr<RowWriter> writer = NewRowWriter(output);
  // Text takes far longer to write than to receive, so they would only cost memory.
  request.set_large_chunks(output.format() == Format::kNpy);
  double t_start = 0;
  double t_end = 0;
  bool begun = false;
  const auto on_header = [&](const v1::TrajectoryHeader& header) {
    PrintWarnings(header);
    t_start = header.t_start();
    t_end = header.t_end();
    MALKUS_TRY(
        writer->Begin({header.columns().begin(), header.columns().end()}, header.row_count()));
    begun = true;
    return also.on_header ? also.on_header(header) : absl::OkStatus();
  };
  const auto on_rows = [&](const client::RowBlock& rows) {
    bar.Update(label, (rows.t_reached() - t_start) / (t_end - t_start));
    MALKUS_TRY(writer->Add(rows));
    return also.on_rows ? also.on_rows(rows) : absl::OkStatus();
  };
  absl::StatusOr<v1::RunSummary> summary =
      client::SimulationClient(session.connection()).Simulate(request, {on_header, on_rows});

  absl::Status status = summary.status();
  const Json last = status.ok() ? Json{{"statistics", StatisticsJson(summary->statistics())}}
                                : Json{{"error", std::string(status.message())}};
  if (begun) status.Update(writer->End(last));
  if (status.ok()) status = output.Commit();
  if (status.ok()) {
    bar.Erase();
    PrintWarnings(*summary);
    return summary;
  }
  session.NoteIfUnfinished(output);
  return status;
}

}  // namespace malkus::cli
