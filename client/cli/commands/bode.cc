#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/commands/command.h"
#include "client/cli/options/linear_flags.h"
#include "client/cli/options/output_flags.h"
#include "client/cli/results/bode_plot.h"
#include "malkus/control_client.h"

namespace malkus::cli {
namespace {

absl::Status ReadOmega(const std::string& text, google::protobuf::RepeatedField<double>& omega) {
  constexpr double kMostCounted = 100'000;  // As many as the server takes.
  absl::string_view rest = text;
  const bool is_log = absl::ConsumePrefix(&rest, "log:");
  const bool is_range = is_log || rest.find(':') != rest.npos;
  bool valid = true;
  omega.Clear();
  for (const absl::string_view part : absl::StrSplit(rest, is_range ? ':' : ','))
    valid &= absl::SimpleAtod(part, omega.Add());
  if (is_range) {
    valid = valid && omega.size() == 3 && omega[2] >= 1 && omega[2] <= kMostCounted &&
            omega[2] == std::floor(omega[2]) && (!is_log || (omega[0] > 0 && omega[1] > 0));
  }
  MALKUS_TRY(Need(valid, "--omega",
                  "A,B,C or FROM:TO:COUNT or log:FROM:TO:COUNT, with a COUNT from 1 to 100000",
                  text));
  if (!is_range) return absl::OkStatus();
  const double from = omega[0];
  const double to = omega[1];
  const int last = static_cast<int>(omega[2]) - 1;
  omega.Truncate(1);
  for (int i = 1; i < last; ++i) {
    const double share = static_cast<double>(i) / last;
    omega.Add(is_log ? std::pow(10, std::lerp(std::log10(from), std::log10(to), share))
                     : std::lerp(from, to, share));
  }
  if (last > 0) omega.Add(to);
  return absl::OkStatus();
}

absl::Status Bode(Flags& flags, Session& session) {
  v1::BodeRequest request;
  LinearFlags linear(flags, request);
  flags.Describe("--inputs", "the input or parameter that is moved");
  flags.Describe("--outputs", "the port whose response is wanted");
  flags.Text("--break-at", "PATH", *request.mutable_break_at(),
             "in place of those two: open the loop at this signal, and give its margins");
  flags.Each("--omega", "SPEC",
             "in rad per unit of time: A,B,C or FROM:TO:COUNT or log:FROM:TO:COUNT",
             [&](const std::string& text) { return ReadOmega(text, *request.mutable_omega()); });
  std::string plot_file;
  flags.Text("--plot", "FILE.svg", plot_file, "also draw the Bode plot");
  const OutputFlags output_flags(flags);
  MALKUS_TRY(linear.Start(session));
  MALKUS_TRY_ASSIGN(Output output, output_flags.Open(Format::kCsv));
  MALKUS_TRY_ASSIGN(Output picture, Output::OpenIfNamed(plot_file, Format::kSvg));
  const client::ControlClient client(session.connection());
  const auto response = session.Timed([&] { return client.Bode(request); });
  if (!response.ok()) return response.status();
  if (picture.wanted())
    MALKUS_TRY(picture.WriteAll(BodeSvg(*response, !request.break_at().empty())));
  const bool has_margins = !request.break_at().empty();
  PrintEach("note: ", response->linearization().notes());
  if (output_flags.json) return output.WriteAll(JsonText(BodeJson(*response, has_margins)) + "\n");
  MALKUS_TRY(output.WriteAll(BodeCsv(*response)));
  if (response->has_gain_margin_db()) PrintMessage(GainMarginText(*response));
  if (response->has_phase_margin_degrees()) PrintMessage(PhaseMarginText(*response));
  return absl::OkStatus();
}

}  // namespace

extern const Command kBode = {
    "bode", "Gives the frequency response at an equilibrium, or a loop's with its margins.",
    "malkus bode lorenz --inputs rho --outputs z --set rho=10 --omega log:0.1:100:31\n"
    "malkus bode motor --set load=0 --break-at pid.y --plot loop.svg",
    Bode};

}  // namespace malkus::cli
