#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/flags.h"
#include "client/cli/try.h"
#include "malkus/connection.h"

namespace malkus::cli {

struct Session {
  // To the server that the user named, or to a private one. Ctrl-C closes it.
  client::Connection connection;
  // Lines that end standard error, after any error message. --stats adds the last.
  std::vector<std::string> last_lines;
};

struct Help {
  const char* name;
  const char* summary;  // One sentence.
  const char* example;  // Whole command lines, one a line.
};

// One subcommand of `malkus`. The flags that choose a server are added to each.
class Command {
 public:
  virtual ~Command() = default;

  virtual Help help() const = 0;
  // Binds flags to the command's members.
  virtual void Declare(Flags& flags) = 0;
  // An error is printed, and its code gives the exit status: 2 for INVALID_ARGUMENT and NOT_FOUND,
  // 3 for trouble with the server, 1 for the rest.
  virtual absl::Status Run(Session& session) = 0;
};

// All of them, in the order that --help lists.
std::vector<std::unique_ptr<Command>> Commands();

}  // namespace malkus::cli
