#include "absl/strings/match.h"
#include "client/cli/commands/command.h"
#include "client/cli/io/terminal.h"
#include "client/cli/options/output_flags.h"
#include "client/cli/options/run_flags.h"
#include "client/cli/report/phase_plot.h"
#include "client/cli/report/trajectory_plot.h"
#include "client/cli/results/stream_run.h"

namespace malkus::cli {
namespace {

absl::Status Simulate(Flags& flags, Session& session) {
  v1::SimulateRequest request;
  std::string plot_file, against, save, resume;
  RunFlags run(flags, *request.mutable_model(), *request.mutable_options());
  OutputFlags out(flags, "write here; FILE.npy gives a NumPy array",
                  "write one JSON object in place of CSV");
  flags.Text("--plot", "FILE.svg", plot_file, "also draw the columns against time");
  flags.Text("--against", "COLUMN", against, "draw the other columns against this one instead");
  flags.NoEffect({"--against"}, "without --plot", [&] { return plot_file.empty(); });
  flags.Text("--save-checkpoint", "FILE", save, "save the state at the end");
  flags.Text("--resume", "FILE", resume, "continue from a saved checkpoint, up to --t-end");
  flags.List("--sensitivity", "K,X.init", *request.mutable_sensitivity(),
             "also record each column's exact derivative by these inputs or start values");
  run.DeclareOptions(session);
  run.DeclareRows();
  run.DeclareFileLayout();
  flags.Field("--seed", "S", *request.mutable_options(), &v1::RunOptions::set_seed,
              "of the model's random draws; default 0");
  flags.NoEffect({"--init", "--t-start"},
                 "with --resume, since the checkpoint holds the time and the state to start from",
                 [&] { return !resume.empty(); });
  MALKUS_TRY(session.Start());

  MALKUS_TRY(run.Read());
  request.set_return_checkpoint(!save.empty());
  if (!resume.empty()) {
    MALKUS_TRY_ASSIGN(*request.mutable_checkpoint(), ReadFile(resume));
    // To the server, no bytes would mean a run from the start.
    if (request.checkpoint().empty())
      return absl::InvalidArgumentError("the checkpoint " + resume + " is empty");
  }
  const bool is_npy = absl::EndsWithIgnoreCase(out.path, ".npy");
  MALKUS_TRY_ASSIGN(Output rows, out.Open(is_npy ? Format::kNpy : Format::kCsv));
  MALKUS_TRY_ASSIGN(Output picture, Output::OpenIfNamed(plot_file, Format::kSvg));
  // A checkpoint may give way to the next, but to nothing else.
  MALKUS_TRY_ASSIGN(Output checkpoint, Output::OpenIfNamed(save, Format::kCheckpoint, resume));

  TrajectoryPlot plot;
  PhasePlot phases(against, /*joined=*/request.options().overrides().rows_when().empty());
  client::TrajectoryObserver drawing;
  if (picture.wanted()) drawing = against.empty() ? plot.Observer() : phases.Observer();
  MALKUS_TRY_ASSIGN(const v1::RunSummary summary,
                    StreamRun(session, request, "simulating", rows, drawing));
  session.Report(summary.statistics());
  if (checkpoint.wanted()) MALKUS_TRY(checkpoint.WriteAll(summary.checkpoint()));
  if (!picture.wanted()) return absl::OkStatus();
  if (const std::size_t omitted = plot.omitted() + phases.omitted(); omitted > 0) {
    PrintMessage("the plot leaves out " + std::to_string(omitted) +
                 " of the columns; choose them with --record");
  }
  return picture.WriteAll(against.empty() ? plot.Svg() : phases.Svg());
}

}  // namespace

extern const Command kSimulate = {
    "simulate", "Runs a model and writes its trajectory as CSV.",
    "malkus simulate waterwheel --t-end 200 --set N=40 --record omega,water -o wheel.csv\n"
    "malkus simulate model.yaml --set 'u=1 + 0.3*sin(t)' -o run.npy --plot run.svg",
    Simulate};

}  // namespace malkus::cli
