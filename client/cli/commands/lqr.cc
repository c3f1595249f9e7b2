#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands/command.h"
#include "client/cli/options/linear_flags.h"
#include "client/cli/options/output_flags.h"
#include "malkus/control_client.h"

namespace malkus::cli {
namespace {

// An end that is empty or infinite is open.
absl::Status ReadBounds(const std::string& text, v1::InputBounds& bounds) {
  const std::vector<std::string> ends = absl::StrSplit(text, ',');
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  const auto read = [](const std::string& end, double& value) {
    return absl::StripAsciiWhitespace(end).empty() || absl::SimpleAtod(end, &value);
  };
  const bool valid = ends.size() == 2 && read(ends[0], low) && read(ends[1], high);
  if (low != -HUGE_VAL) bounds.set_low(low);
  if (high != HUGE_VAL) bounds.set_high(high);
  return Need(valid, "--clamp", "LOW,HIGH", text);
}

absl::Status Lqr(Flags& flags, Session& session) {
  v1::DesignLqrRequest request;
  LinearFlags linear(flags, request);
  DeclareWeights(flags, "--q", "Q",
                 "the states' weights: 2, a diagonal 1,10, rows \"2,1;1,2\" or a=10; default 1",
                 *request.mutable_q(), *request.mutable_q_by_name());
  DeclareWeights(flags, "--r", "R", "the inputs' weights, in the same forms; default 1",
                 *request.mutable_r(), *request.mutable_r_by_name());
  flags.Each("--clamp", "LOW,HIGH", "bounds on the inputs: once for all, or once for each",
             [&](const auto& text) { return ReadBounds(text, *request.add_clamp()); });
  const OutputFlags output_flags(flags);
  MALKUS_TRY(linear.Start(session));
  MALKUS_TRY_ASSIGN(Output output, output_flags.Open(Format::kText));
  const client::ControlClient client(session.connection());
  const auto response = session.Timed([&] { return client.DesignLqr(request); });
  return response.ok() ? DeliverLinear(*response, output_flags.json, output) : response.status();
}

}  // namespace

extern const Command kLqr = {
    "lqr", "Designs the optimal linear feedback around an equilibrium, ready for --set.",
    "malkus lqr surrogate.yaml --inputs u --near omega=0.5 --clamp 0,2\n"
    "malkus lqr lorenz --inputs rho --near x=8,y=8,z=27 --q 1,1,10 --r 0.1",
    Lqr};

}  // namespace malkus::cli
