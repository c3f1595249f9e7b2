#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "client/cli/command.h"
#include "client/cli/files.h"
#include "client/cli/report/trajectory_plot.h"
#include "client/cli/row_writer.h"
#include "client/cli/run_flags.h"
#include "client/cli/stream_run.h"
#include "client/cli/terminal.h"
#include "malkus/simulation_client.h"

namespace malkus::cli {
namespace {

class SimulateCommand final : public Command {
 public:
  Help help() const override {
    return {"simulate", "Runs a model and writes its trajectory as CSV.",
            "malkus simulate waterwheel --t-end 200 --set N=40 --record omega,water -o wheel.csv\n"
            "malkus simulate model.yaml --set 'u=1 + 0.3*sin(t)' -o run.npy --plot run.svg"};
  }

  void Declare(Flags& flags) override {
    run_.DeclareModel(flags);
    flags.Text("-o,--output", "FILE", output_, "write here; FILE.npy gives a NumPy array");
    flags.Switch("--json", json_, "write one JSON object in place of CSV");
    flags.Text("--plot", "FILE.svg", plot_, "also draw the columns against time");
    flags.Text("--save-checkpoint", "FILE", save_checkpoint_, "save the state at the end");
    flags.Text("--resume", "FILE", resume_, "continue from a saved checkpoint, up to --t-end");
    run_.Declare(flags);
  }

  absl::Status Run(Session& session) override {
    v1::SimulateRequest request;
    MALKUS_TRY(FillRequest(request));
    MALKUS_TRY(CheckOutputs());
    absl::StatusOr<Output> output = Output::Open(output_);
    if (!output.ok()) return output.status();

    const auto writer = json_     ? NewJsonWriter(*output)
                        : IsNpy() ? NewNpyWriter(*output)
                                  : NewCsvWriter(*output);
    TrajectoryPlot plot;
    const absl::StatusOr<v1::RunSummary> summary =
        StreamRun(session, request, "simulating", *writer, *output,
                  plot_.empty() ? client::TrajectoryObserver() : plot.Observer());
    if (!summary.ok()) return run_.ReportFailure(summary.status(), session);
    run_.Report(summary->statistics(), session);
    if (!save_checkpoint_.empty()) MALKUS_TRY(WriteResult(save_checkpoint_, summary->checkpoint()));
    if (plot_.empty()) return absl::OkStatus();
    if (plot.omitted() > 0) {
      PrintMessage("the plot leaves out " + std::to_string(plot.omitted()) +
                   " of the columns; choose them with --record");
    }
    return WriteResult(plot_, plot.Svg());
  }

 private:
  bool IsNpy() const { return absl::EndsWithIgnoreCase(output_, ".npy"); }

  // Before the run, which may be long.
  absl::Status CheckOutputs() const {
    if (json_ && IsNpy()) return absl::InvalidArgumentError("--json cannot write a .npy file");
    MALKUS_TRY(CheckPlotPath(plot_));
    // A checkpoint may give way to the next, but to nothing else.
    MALKUS_TRY(CheckResultPaths({output_, plot_}, {resume_}));
    return CheckResultPaths({output_.empty() ? "-" : output_, plot_, save_checkpoint_},
                            run_.sources());
  }

  absl::Status FillRequest(v1::SimulateRequest& request) {
    MALKUS_TRY(run_.Read(*request.mutable_model(), *request.mutable_options()));
    request.set_return_checkpoint(!save_checkpoint_.empty());
    if (resume_.empty()) return absl::OkStatus();

    absl::StatusOr<std::string> checkpoint = ReadFile(resume_);
    if (!checkpoint.ok()) return checkpoint.status();
    // To the server, no bytes would mean a run from the start.
    if (checkpoint->empty())
      return absl::InvalidArgumentError("the checkpoint " + resume_ + " is empty");
    request.set_checkpoint(*std::move(checkpoint));
    return absl::OkStatus();
  }

  std::string output_;
  std::string plot_;
  std::string save_checkpoint_;
  std::string resume_;
  bool json_ = false;
  RunFlags run_;
};

}  // namespace

std::unique_ptr<Command> NewSimulateCommand() { return std::make_unique<SimulateCommand>(); }

}  // namespace malkus::cli
