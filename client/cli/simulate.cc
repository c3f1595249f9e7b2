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
    flags.NoEffect(
        {"--init", "--t-start"}, [this] { return !resume_.empty(); },
        "with --resume, since the checkpoint holds the time and the state to start from");
  }

  absl::Status Run(Session& session) override {
    v1::SimulateRequest request;
    MALKUS_TRY(FillRequest(request));
    const Format format = json_                                       ? Format::kJson
                          : absl::EndsWithIgnoreCase(output_, ".npy") ? Format::kNpy
                                                                      : Format::kCsv;
    Output rows, picture, checkpoint;
    MALKUS_TRY_ASSIGN(rows, Output::Open(output_, format));
    MALKUS_TRY_ASSIGN(picture, Output::OpenIfNamed(plot_, Format::kSvg));
    // A checkpoint may give way to the next, but to nothing else.
    MALKUS_TRY_ASSIGN(checkpoint,
                      Output::OpenIfNamed(save_checkpoint_, Format::kCheckpoint, resume_));

    const auto writer = format == Format::kJson  ? NewJsonWriter(rows)
                        : format == Format::kNpy ? NewNpyWriter(rows)
                                                 : NewCsvWriter(rows);
    TrajectoryPlot plot;
    const absl::StatusOr<v1::RunSummary> summary =
        StreamRun(session, request, "simulating", *writer, rows,
                  picture.wanted() ? plot.Observer() : client::TrajectoryObserver());
    if (!summary.ok()) return run_.ReportFailure(summary.status(), session);
    run_.Report(summary->statistics(), session);
    if (checkpoint.wanted()) MALKUS_TRY(checkpoint.WriteAll(summary->checkpoint()));
    if (!picture.wanted()) return absl::OkStatus();
    if (plot.omitted() > 0) {
      PrintMessage("the plot leaves out " + std::to_string(plot.omitted()) +
                   " of the columns; choose them with --record");
    }
    return picture.WriteAll(plot.Svg());
  }

 private:
  absl::Status FillRequest(v1::SimulateRequest& request) {
    MALKUS_TRY(run_.Read(*request.mutable_model(), *request.mutable_options()));
    request.set_return_checkpoint(!save_checkpoint_.empty());
    if (resume_.empty()) return absl::OkStatus();

    MALKUS_TRY_ASSIGN(*request.mutable_checkpoint(), ReadFile(resume_));
    // To the server, no bytes would mean a run from the start.
    if (request.checkpoint().empty())
      return absl::InvalidArgumentError("the checkpoint " + resume_ + " is empty");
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
