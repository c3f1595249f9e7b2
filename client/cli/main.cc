// malkus: parses the command line, connects, runs one command, and turns its status into a message
// and an exit status.

#include <fcntl.h>
#include <google/protobuf/stubs/logging.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>
#include <thread>

#include "client/cli/command.h"
#include "client/cli/files.h"
#include "client/cli/parse.h"
#include "client/cli/private_server.h"
#include "client/cli/server_flags.h"
#include "client/cli/terminal.h"

namespace malkus::cli {
namespace {

constexpr int kSignalled = 128;  // Plus the signal's number, as shells count.
std::atomic<int> interrupted_by = 0;

sigset_t Interrupts() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

// Cancels the call, so that the command unwinds and says what it leaves behind.
void AwaitInterrupt(const client::Connection& connection) {
  const sigset_t signals = Interrupts();
  int received = 0;
  sigwait(&signals, &received);
  interrupted_by = received;
  connection.Close();
  // The command may be stuck outside any call, as on a full pipe or a silent standard input.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  std::_Exit(kSignalled + received);
}

int ExitStatus(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kOk:
      return 0;
    case kInvalidArgument:
    case kNotFound:
    case kOutOfRange:
      return 2;
    case kCancelled:
    case kDeadlineExceeded:
    case kPermissionDenied:
    case kResourceExhausted:
    case kUnauthenticated:
    case kUnavailable:
    case kUnimplemented:
      return 3;
    default:
      return 1;
  }
}

int Report(const absl::Status& status) {
  if (status.ok()) return 0;
  if (interrupted_by != 0) {
    PrintMessage("malkus: interrupted");
    return kSignalled + interrupted_by;
  }
  // As for any filter, this is the reader's choice and needs no message.
  if (IsClosedPipe(status)) return kSignalled + SIGPIPE;
  // Editors look for FILE:LINE:COLUMN at the start of a line.
  const std::string message(status.message());
  int line = 0;
  int column = 0;
  const bool placed = std::sscanf(message.c_str(), "%*[^:\n]:%9d:%9d:", &line, &column) == 2;
  if (!message.empty()) PrintMessage(placed ? message : "malkus: " + message);
  return ExitStatus(status.code());
}

int Main(std::span<char*> arguments) {
  if (arguments.size() > 1 && std::string_view(arguments[1]) == "serve") {
    return Report(BecomeServer(arguments.subspan(2)));
  }
  // A closed standard stream would lend its number to a socket, which would then get the rows.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  const auto commands = Commands();
  ServerFlags server;
  const absl::StatusOr<Command*> command = ParseCommandLine(arguments, commands, server);
  if (!command.ok() || *command == nullptr) return Report(command.status());

  // Blocked before any thread starts, so that only sigwait() sees them. The other two would kill
  // the program on a write that should fail with an error.
  const sigset_t signals = Interrupts();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Failures reach the user as statuses, so the libraries' own logs would say them twice.
  setenv("GRPC_VERBOSITY", "NONE", /*replace=*/0);
  google::protobuf::SetLogHandler(nullptr);

  const absl::StatusOr<client::Connection> connection = server.Connect();
  if (!connection.ok()) return Report(connection.status());
  std::thread(AwaitInterrupt, *connection).detach();

  Session session{.connection = *connection};
  const int exit_status = Report(server.Explain((*command)->Run(session)));
  for (const std::string& line : session.last_lines) PrintMessage(line);
  return exit_status;
}

}  // namespace
}  // namespace malkus::cli

int main(int argc, char** argv) {
  const int exit_status = malkus::cli::Main({argv, static_cast<std::size_t>(argc)});
  // gRPC's threads still run, so static objects must not be destroyed under them.
  std::fflush(nullptr);
  std::_Exit(exit_status);
}
