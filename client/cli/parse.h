#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/cli/server_flags.h"

namespace malkus::cli {

// Fills in the flags of the command that the arguments name, and returns it. Returns null if it
// has printed the help or the version, as they asked.
absl::StatusOr<Command*> ParseCommandLine(std::span<char*> arguments,
                                          const std::vector<std::unique_ptr<Command>>& commands,
                                          ServerFlags& server);

}  // namespace malkus::cli
