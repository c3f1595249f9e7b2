#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/commands/command.h"
#include "client/cli/io/terminal.h"
#include "client/cli/options/output_flags.h"
#include "client/cli/options/run_flags.h"
#include "malkus/dynamics_client.h"

namespace malkus::cli {
namespace {

std::string ExponentsText(const v1::LyapunovResponse& response) {
  Cells rows = {{"exponent", "standard error"}};
  for (int i = 0; i < std::min(response.exponents_size(), response.std_errors_size()); ++i) {
    rows.push_back(
        {CoefficientText(response.exponents(i)), absl::StrFormat("%.2g", response.std_errors(i))});
  }
  std::string text =
      absl::StrCat("Lyapunov exponents from t = ", SixDigits(response.after()), " to ",
                   SixDigits(response.t_end()), "\n\n", AlignedText(rows, "rr", "  "));
  if (response.has_dimension())
    absl::StrAppend(&text, "\nKaplan-Yorke dimension: ", CoefficientText(response.dimension()),
                    "\n");
  return text;
}

Json ExponentsJson(const v1::LyapunovResponse& response) {
  const auto list = [](const auto& field) { return Json(std::vector(field.begin(), field.end())); };
  return {{"exponents", list(response.exponents())},
          {"std_errors", list(response.std_errors())},
          {"dimension", response.has_dimension() ? Json(response.dimension()) : Json()},
          {"state_size", response.state_size()},
          {"after", response.after()},
          {"t_end", response.t_end()},
          {"warnings", list(response.warnings())}};
}

absl::Status Lyapunov(Flags& flags, Session& session) {
  using Request = v1::LyapunovRequest;
  Request request;
  RunFlags run(flags, *request.mutable_model(), *request.mutable_options());
  OutputFlags out(flags);
  flags.Field("--count", "N", request, &Request::set_count,
              "how many of the largest; default all, but at most 10");
  flags.Field("--after", "T", request, &Request::set_after,
              "average from this time on; default: after a tenth of the run");
  run.DeclareOptions(session);
  run.DeclareFileLayout();
  flags.Field("--seed", "S", *request.mutable_options(), &v1::RunOptions::set_seed,
              "of the model's random draws; default 0");
  flags.Describe("--t-end", "end of the run; default: when the exponents have settled");
  flags.NoEffect({"--dt", "--record"}, "on exponents, which need no rows");
  MALKUS_TRY(session.Start());

  MALKUS_TRY(run.Read());
  MALKUS_TRY_ASSIGN(Output output, out.Open(Format::kText));
  MALKUS_TRY_ASSIGN(const v1::LyapunovResponse response,
                    client::DynamicsClient(session.connection()).Lyapunov(request));
  session.Report(response.statistics());
  PrintEach("warning: ", response.warnings());
  return output.WriteAll(out.json ? JsonText(ExponentsJson(response)) + "\n"
                                  : ExponentsText(response));
}

}  // namespace

extern const Command kLyapunov = {
    "lyapunov", "Measures chaos: the rates at which nearby runs of a model part.",
    "malkus lyapunov lorenz\n"
    "malkus lyapunov waterwheel --count 1 --after 100 --t-end 5000 --json",
    Lyapunov};

}  // namespace malkus::cli
