#include "client/cli/results/sweep/stream_sweep.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "client/cli/io/terminal.h"

namespace malkus::cli {

absl::Status StreamSweep(Session& session, const v1::SweepRequest& request,
                         const std::vector<std::unique_ptr<SweepSink>>& sinks, bool with_bar) {
  ProgressBar bar(with_bar);
  std::size_t begun = 0;
  std::uint64_t run_count = 0;
  std::string label;
  std::string first_failure;
  std::uint64_t runs_with_more_maxima = 0;
  int maxima_kept = 0;
  std::uint64_t runs_outside = 0;
  std::string first_outside;

  client::SweepObserver observer;
  observer.on_header = [&](const v1::SweepHeader& header) {
    run_count = header.selected_count();
    label = absl::StrCat(run_count, run_count == 1 ? " run" : " runs");
    PrintWarnings(header);
    PrintEach("note: ", header.notes());
    for (; begun < sinks.size(); ++begun) MALKUS_TRY(sinks[begun]->Begin(header));
    return absl::OkStatus();
  };
  observer.on_rows = [&](std::uint64_t run, std::uint64_t first_row, const client::RowBlock& rows) {
    for (const auto& sink : sinks) MALKUS_TRY(sink->AddRows(run, first_row, rows));
    return absl::OkStatus();
  };
  observer.on_result = [&](const v1::RunResult& result) {
    if (result.has_failure() && first_failure.empty()) {
      first_failure = absl::StrCat("run ", result.run(), " ", FailureText(result.failure()));
    }
    if (!result.left_range().empty() && runs_outside++ == 0)
      first_outside = absl::StrCat(result.left_range(), " in run ", result.run());
    const auto cut = std::ranges::find_if(
        result.maxima(), [](const v1::LocalMaxima& each) { return each.omitted() > 0; });
    if (cut != result.maxima().end()) {
      ++runs_with_more_maxima;
      maxima_kept = cut->values_size();
    }
    for (const auto& sink : sinks) MALKUS_TRY(sink->Add(result));
    return absl::OkStatus();
  };
  observer.on_bands = [&](std::span<const double> row) {
    bar.Erase();
    for (const auto& sink : sinks) MALKUS_TRY(sink->AddBands(row));
    return absl::OkStatus();
  };
  observer.on_progress = [&](std::uint64_t runs_ended) {
    bar.Update(label, static_cast<double>(runs_ended) / static_cast<double>(run_count));
    for (const auto& sink : sinks) MALKUS_TRY(sink->Flush());
    return absl::OkStatus();
  };
  observer.on_server_lost = [&](const std::string& address, const absl::Status& why) {
    bar.Erase();
    PrintMessage("the other servers take over from " + address + ": " + CauseOfLoss(why));
  };
  const absl::StatusOr<v1::SweepSummary> ended =
      client::SweepClient(session.connection()).Sweep(request, observer);
  bar.Erase();

  absl::Status status = ended.status();
  const v1::SweepSummary summary = ended.value_or(v1::SweepSummary());
  if (summary.has_statistics()) session.Report(summary.statistics());
  const std::string failures =
      absl::StrCat(summary.failed_count(), " of ", label, " failed; ", first_failure);
  if (run_count > 0 && summary.failed_count() == run_count) status = absl::AbortedError(failures);
  for (std::size_t i = 0; i < begun; ++i) status.Update(sinks[i]->End(status));
  if (!status.ok()) return status;
  if (runs_with_more_maxima > 0 && std::ranges::any_of(sinks, &SweepSink::shows_maxima)) {
    PrintMessage(absl::StrCat("only the last ", maxima_kept,
                              " maxima were kept (--keep-maxima), in ", runs_with_more_maxima,
                              " of ", label));
  }
  if (runs_outside > 0) {
    PrintMessage(absl::StrCat("warning: ", runs_outside, " of ", label,
                              " went outside the range that the model was fitted on, first with ",
                              first_outside));
  }
  if (summary.failed_count() > 0) PrintMessage(failures);
  return absl::OkStatus();
}

}  // namespace malkus::cli
