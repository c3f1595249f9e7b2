#include "client/cli/commands/command.h"
#include "client/cli/options/linear_flags.h"
#include "client/cli/options/output_flags.h"
#include "malkus/control_client.h"

namespace malkus::cli {
namespace {

absl::Status Linearize(Flags& flags, Session& session) {
  v1::LinearizeRequest request;
  LinearFlags linear(flags, request);
  const OutputFlags output_flags(flags);
  MALKUS_TRY(linear.Start(session));
  MALKUS_TRY_ASSIGN(Output output, output_flags.Open(Format::kText));
  const client::ControlClient client(session.connection());
  const auto response = session.Timed([&] { return client.Linearize(request); });
  return response.ok() ? DeliverLinear(*response, output_flags.json, output) : response.status();
}

}  // namespace

extern const Command kLinearize = {
    "linearize", "Finds an equilibrium, and the matrices and eigenvalues there.",
    "malkus linearize lorenz --near x=8,y=8,z=27\n"
    "malkus linearize surrogate.yaml --inputs u --near omega=0.5 --json",
    Linearize};

}  // namespace malkus::cli
