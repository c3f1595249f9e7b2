// Composes falling_object.yaml in code, and runs it on a server.
//
//   malkus serve --http off &
//   build/examples/falling_object 127.0.0.1:50051

#include <cstdio>
#include <string>

#include "malkus/model_builder.h"
#include "malkus/simulation_client.h"

namespace {

using malkus::client::ModelBuilder;

// Gravity and drag know nothing of each other. Each has a velocity, and a wire makes them one.
ModelBuilder FallingObject() {
  const ModelBuilder gravity = ModelBuilder().Input("g", 9.81).Ode("v", "g");
  const ModelBuilder drag =
      ModelBuilder()
          .Child("coefficient",
                 ModelBuilder().Output("mu", "C*rho*A/(2*m)").Forward({"C", "rho", "A", "m"}))
          .Child("force", ModelBuilder().Ode("v", "-mu*v**2"))
          .Wire("coefficient.mu", "force.mu")
          .Join({"force.v"}, "v");
  return ModelBuilder("falling_object")
      .Child("gravity", gravity)
      .Child("drag", ModelBuilder(drag).With("C", 1.1).With("rho", 1).With("A", 0.2).With("m", 2))
      .Join({"gravity.v", "drag.v"}, "v");
}

absl::Status PrintFall(const std::string& address) {
  const auto connection = malkus::client::Connection::Open(address);
  if (!connection.ok()) return connection.status();
  malkus::v1::SimulateRequest request;
  *request.mutable_model() = FallingObject().Source();
  request.mutable_options()->set_t_end(10);
  request.mutable_options()->set_dt(1);
  const auto fall = malkus::client::SimulationClient(*connection).Simulate(request);
  if (!fall.ok()) return fall.status();
  std::puts("t,v");
  for (std::size_t row = 0; row < fall->column("t").size(); ++row) {
    std::printf("%g,%.10g\n", fall->column("t")[row], fall->column("v")[row]);
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = PrintFall(argc > 1 ? argv[1] : "127.0.0.1:50051");
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
