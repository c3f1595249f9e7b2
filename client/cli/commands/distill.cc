#include "client/cli/commands/command.h"
#include "client/cli/options/fit_flags.h"
#include "client/cli/options/run_flags.h"
#include "client/cli/options/vary_flags.h"
#include "client/cli/results/fit_text.h"

namespace malkus::cli {
namespace {

absl::Status Distill(Flags& flags, Session& session) {
  v1::DistillRequest request;
  RunFlags run(flags, *request.mutable_model(), *request.mutable_run());
  FitFlags fit(flags, *request.mutable_options());
  flags.Group("Fit options");
  flags.List("--states", "A,B", *request.mutable_states(),
             "paths, or NAME=PATH; default: what the model records");
  flags.List("--inputs", "U,V", *request.mutable_inputs(),
             "enter the terms and get no equation; excited if constant");
  fit.DeclareOptions();
  flags.Group("Many runs, for one surrogate that has what is varied as inputs");
  DeclareVariations(flags, *request.mutable_vary());
  flags.Field("--draws", "N", request, &v1::DistillRequest::set_draws,
              "how often to draw what is random; --seed applies");
  run.DeclareOptions(session);
  run.DeclareFileLayout();
  flags.NoEffect({"--seed"}, "without --ensemble or --draws",
                 [&] { return request.options().ensemble() == 0 && !flags.Given("--draws"); });
  flags.NoEffect({"--record"}, "beside --states", [&] { return !request.states().empty(); });
  MALKUS_TRY(session.Start());

  MALKUS_TRY(run.Read());
  MALKUS_TRY(fit.Open());
  const client::IdentificationClient client(session.connection());
  MALKUS_TRY_ASSIGN(const v1::DistillResponse response, client.Distill(request, ShowProgress()));
  session.Report(response.statistics());
  const std::string& model = run.model();
  return fit.Deliver(response.result(),
                     model == "-" ? "the model" : model.substr(model.rfind('/') + 1));
}

}  // namespace

extern const Command kDistill = {
    "distill", "Turns a model into a small, validated surrogate, on the server.",
    "malkus distill waterwheel --states omega,x_cm,y_cm -o surrogate.yaml\n"
    "malkus distill waterwheel --states omega,x_cm,y_cm --vary k=0.06:0.14:5\n"
    "malkus distill waterwheel --states omega,mx=moment_x,my=moment_y --inputs u "
    "--set 'u=1 + 0.3*sin(0.31*t)' --report report.html",
    Distill};

}  // namespace malkus::cli
