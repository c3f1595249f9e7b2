// malkus: finds the command that the arguments name, and runs it.

#include <fcntl.h>
#include <google/protobuf/stubs/logging.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "absl/synchronization/mutex.h"
#include "client/cli/commands/command.h"
#include "client/cli/session/exit.h"

namespace malkus::cli {

// Each is in the file of its name. --help lists them in this order.
extern const Command kDemo, kModels, kCheck, kSimulate, kSweep, kCalibrate, kFit, kDistill,
    kLinearize, kLqr, kBode, kKalman, kLyapunov, kExport;
constexpr std::array kCommands = {&kDemo,      &kModels, &kCheck,    &kSimulate,  &kSweep,
                                  &kCalibrate, &kFit,    &kDistill,  &kLinearize, &kLqr,
                                  &kBode,      &kKalman, &kLyapunov, &kExport};

namespace {

int Main(std::span<char*> arguments) {
  if (arguments.size() > 1 && std::string_view(arguments[1]) == "serve")
    return PrintOutcome(BecomeServer(arguments.subspan(2)));
  // A closed standard stream would lend its number to a socket, which would then get the rows.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  // Failures reach the user as statuses, so the libraries' own logs would say them twice.
  setenv("GRPC_VERBOSITY", "NONE", /*replace=*/0);
  google::protobuf::SetLogHandler(nullptr);
  // Debian's Abseil tracks the order of every lock that gRPC takes, which slows each message.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

  Flags flags(arguments,
              "Simulates models of wired components, and learns their equations from data.",
              "malkus demo\nmalkus simulate waterwheel --t-end 100 -o wheel.csv");
  for (const Command* each : kCommands) flags.AddCommand(each->name, each->summary, each->example);
  flags.AddCommand("serve", "Runs malkus-server with the arguments that follow.", "malkus serve");
  Session session(flags);
  const std::string name = flags.EnterCommand();
  for (const Command* command : kCommands) {
    if (name == command->name) return session.End(command->run(flags, session));
  }
  absl::Status refused = flags.Parse();
  refused.Update(
      absl::InvalidArgumentError("`serve` must come first, and the server's flags after it"));
  return PrintOutcome(refused);
}

}  // namespace
}  // namespace malkus::cli

int main(int argc, char** argv) {
  const int exit_status = malkus::cli::Main({argv, static_cast<std::size_t>(argc)});
  // gRPC's threads still run, so static objects must not be destroyed under them.
  std::fflush(nullptr);
  std::_Exit(exit_status);
}
