#include <memory>

#include "client/cli/command.h"
#include "client/cli/control/linear_flags.h"
#include "malkus/control_client.h"

namespace malkus::cli {
namespace {

class LinearizeCommand final : public Command {
 public:
  Help help() const override {
    return {"linearize", "Finds an equilibrium, and the matrices and eigenvalues there.",
            "malkus linearize lorenz --near x=8,y=8,z=27\n"
            "malkus linearize surrogate.yaml --inputs u --near omega=0.5 --json"};
  }

  void Declare(Flags& flags) override {
    linear_.Declare(flags);
    linear_.DeclareRunOptions(flags);
  }

  absl::Status Run(Session& session) override {
    const absl::StatusOr<v1::LinearizeRequest> request = linear_.Request();
    if (!request.ok()) return request.status();
    const auto response = linear_.run().ReportCall(
        session, [&] { return client::ControlClient(session.connection).Linearize(*request); });
    if (!response.ok()) return response.status();
    return linear_.Deliver(response->linearization(), "", Json::object());
  }

 private:
  LinearFlags linear_;
};

}  // namespace

std::unique_ptr<Command> NewLinearizeCommand() { return std::make_unique<LinearizeCommand>(); }

}  // namespace malkus::cli
