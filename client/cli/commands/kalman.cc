#include "client/cli/commands/command.h"
#include "client/cli/options/linear_flags.h"
#include "client/cli/options/output_flags.h"
#include "malkus/control_client.h"

namespace malkus::cli {
namespace {

absl::Status Kalman(Flags& flags, Session& session) {
  v1::DesignKalmanRequest request;
  LinearFlags linear(flags, request);
  flags.Describe("--inputs", "the inputs or parameters whose values the observer is told");
  DeclareWeights(flags, "--process-noise", "Q",
                 "on the states: 2, a diagonal 1,10, rows \"2,1;1,2\" or w=10; default 1",
                 *request.mutable_process_noise(), *request.mutable_process_noise_by_name());
  DeclareWeights(flags, "--sensor-noise", "R", "on the outputs, in the same forms; default 1",
                 *request.mutable_sensor_noise(), *request.mutable_sensor_noise_by_name());
  const OutputFlags output(flags, "also write the observer, as a model to import");
  MALKUS_TRY(linear.Start(session));
  // Standard output takes the design, unless it takes the model in its place.
  MALKUS_TRY_ASSIGN(Output design, Output::OpenIfNamed(output.path != "-" || output.json ? "-" : "",
                                                       Format::kText));
  MALKUS_TRY_ASSIGN(Output model, Output::OpenIfNamed(output.path, Format::kYaml));
  const client::ControlClient client(session.connection());
  const auto response = session.Timed([&] { return client.DesignKalman(request); });
  if (!response.ok()) return response.status();
  if (model.wanted()) MALKUS_TRY(model.WriteAll(response->observer()));
  if (design.wanted()) return DeliverLinear(*response, output.json, design);
  PrintEach("note: ", response->linearization().notes());
  return absl::OkStatus();
}

}  // namespace

extern const Command kKalman = {
    "kalman", "Designs the steady Kalman filter around an equilibrium, as a model to import.",
    "malkus kalman lorenz --outputs x --near x=8,y=8,z=27 --sensor-noise 0.01 -o observer.yaml",
    Kalman};

}  // namespace malkus::cli
