#pragma once

#include "client/cli/session/session.h"

namespace malkus::cli {

// One subcommand of `malkus`. main.cc lists them.
struct Command {
  const char* name;
  const char* summary;  // One sentence.
  const char* example;  // Whole command lines, one a line.
  // Declares the command's flags, calls Session::Start(), and does the work.
  absl::Status (*run)(Flags& flags, Session& session);
};

}  // namespace malkus::cli
