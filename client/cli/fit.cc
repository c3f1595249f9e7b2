#include <memory>
#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/fitting/fit_flags.h"
#include "client/cli/terminal.h"
#include "malkus/identification_client.h"

namespace malkus::cli {
namespace {

class FitCommand final : public Command {
 public:
  Help help() const override {
    return {"fit", "Learns equations from data, and says how far to trust them.",
            "malkus fit data.csv -o surrogate.yaml --report report.html\n"
            "malkus fit run1.csv run2.csv --inputs u --degree 3 --terms 'sin(x)' --ensemble 100\n"
            "malkus fit data.csv --threshold 0.1 --json"};
  }

  void Declare(Flags& flags) override {
    flags.Arguments("DATA", files_,
                    "CSV or .npy files, one for each trajectory; - for standard input");
    fit_.DeclareOutputs(flags);
    flags.Group("Fit options");
    flags.List("--states", "A,B", states_,
               "columns, or NAME=COLUMN; default: all but time and inputs");
    flags.List("--inputs", "U,V", inputs_, "columns that enter the terms and get no equation");
    flags.Text("--time", "NAME", time_, "the column of time; default: by its name, else the first");
    fit_.DeclareOptions(flags);
    flags.NoEffect({"--seed"}, [this] { return !fit_.has_ensemble(); }, "without --ensemble");
  }

  absl::Status Run(Session& session) override {
    for (const std::string& file : files_) NoteInput(file);
    MALKUS_TRY(fit_.OpenOutputs());
    const absl::StatusOr<v1::FitOptions> options = fit_.Options();
    if (!options.ok()) return options.status();
    v1::ColumnRoles columns;
    columns.mutable_states()->Add(states_.begin(), states_.end());
    columns.mutable_inputs()->Add(inputs_.begin(), inputs_.end());
    columns.set_time(time_);
    ProgressBar bar;
    const absl::StatusOr<v1::FitResult> result =
        client::IdentificationClient(session.connection)
            .FitFiles(files_, columns, *options, [&](const v1::FitProgress& progress) {
              bar.Update(progress.stage(), progress.fraction());
            });
    bar.Erase();
    if (!result.ok()) return result.status();
    const std::string name = files_[0].substr(files_[0].rfind('/') + 1);
    return fit_.Deliver(
        *result, (name == "-" ? "the data" : name) + (files_.size() > 1 ? " and others" : ""));
  }

 private:
  std::vector<std::string> files_;
  std::vector<std::string> states_;
  std::vector<std::string> inputs_;
  std::string time_;
  FitFlags fit_;
};

}  // namespace

std::unique_ptr<Command> NewFitCommand() { return std::make_unique<FitCommand>(); }

}  // namespace malkus::cli
