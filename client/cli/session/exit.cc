#include "client/cli/session/exit.h"

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "client/cli/io/files.h"
#include "client/cli/io/terminal.h"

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

}  // namespace

void BlockSignals() {
  const sigset_t signals = Interrupts();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // These would kill the program on a write that should fail with an error.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void CloseOnInterrupt(const client::Connection& connection) {
  std::thread(AwaitInterrupt, connection).detach();
}

int PrintOutcome(const absl::Status& status) {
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

}  // namespace malkus::cli
