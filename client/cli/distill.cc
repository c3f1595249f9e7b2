#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/fitting/fit_flags.h"
#include "client/cli/run_flags.h"
#include "client/cli/sweeping/vary_flags.h"
#include "client/cli/terminal.h"
#include "malkus/identification_client.h"

namespace malkus::cli {
namespace {

class DistillCommand final : public Command {
 public:
  Help help() const override {
    return {"distill", "Turns a model into a small, validated surrogate, on the server.",
            "malkus distill waterwheel --states omega,x_cm,y_cm -o surrogate.yaml\n"
            "malkus distill waterwheel --states omega,x_cm,y_cm --vary k=0.06:0.14:5\n"
            "malkus distill waterwheel --states omega,mx=moment_x,my=moment_y --inputs u "
            "--set 'u=1 + 0.3*sin(0.31*t)' --report report.html"};
  }

  void Declare(Flags& flags) override {
    run_.DeclareModel(flags);
    fit_.DeclareOutputs(flags);
    flags.Group("Fit options");
    flags.List("--states", "A,B", states_, "paths, or NAME=PATH; default: what the model records");
    flags.List("--inputs", "U,V", inputs_,
               "enter the terms and get no equation; excited if constant");
    fit_.DeclareOptions(flags);
    flags.Group("Many runs, for one surrogate that has what is varied as inputs");
    vary_.Declare(flags);
    flags.Count("--draws", "N", draws_, UINT64_MAX,
                "how often to draw what is random; --seed applies");
    run_.Declare(flags);
    flags.NoEffect(
        {"--seed"}, [this] { return !fit_.has_ensemble() && !draws_; },
        "without --ensemble or --draws");
    flags.NoEffect({"--record"}, [this] { return !states_.empty(); }, "beside --states");
  }

  absl::Status Run(Session& session) override {
    v1::DistillRequest request;
    MALKUS_TRY(run_.Read(*request.mutable_model(), *request.mutable_run()));
    MALKUS_TRY(fit_.OpenOutputs());
    MALKUS_TRY_ASSIGN(*request.mutable_options(), fit_.Options());
    request.mutable_states()->Add(states_.begin(), states_.end());
    request.mutable_inputs()->Add(inputs_.begin(), inputs_.end());
    MALKUS_TRY(vary_.Fill(*request.mutable_vary()));
    request.set_draws(draws_.value_or(0));
    ProgressBar bar;
    const absl::StatusOr<v1::DistillResponse> response =
        client::IdentificationClient(session.connection)
            .Distill(request, [&](const v1::FitProgress& progress) {
              bar.Update(progress.stage(), progress.fraction());
            });
    bar.Erase();
    if (!response.ok()) return run_.ReportFailure(response.status(), session);
    run_.Report(response->statistics(), session);
    const std::string& model = run_.model();
    return fit_.Deliver(response->result(),
                        model == "-" ? "the model" : model.substr(model.rfind('/') + 1));
  }

 private:
  std::vector<std::string> states_;
  std::vector<std::string> inputs_;
  VaryFlags vary_;
  std::optional<std::uint64_t> draws_;
  FitFlags fit_;
  RunFlags run_;
};

}  // namespace

std::unique_ptr<Command> NewDistillCommand() { return std::make_unique<DistillCommand>(); }

}  // namespace malkus::cli
