#pragma once

#include "absl/status/status.h"
#include "malkus/connection.h"

// How the program ends: by a command's status, or by a signal.
namespace malkus::cli {

// Call it before any thread starts, so that only CloseOnInterrupt() sees SIGINT and SIGTERM.
void BlockSignals();
// Those two then cancel the call, so that the command unwinds and says what it leaves behind.
void CloseOnInterrupt(const client::Connection& connection);

// Prints the error, if it is one, and returns the exit status.
int PrintOutcome(const absl::Status& status);

}  // namespace malkus::cli
