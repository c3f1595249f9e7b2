#include "client/cli/command.h"

namespace malkus::cli {

// Each is defined in the file of its name.
std::unique_ptr<Command> NewSimulateCommand();

std::vector<std::unique_ptr<Command>> Commands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(NewSimulateCommand());
  return commands;
}

}  // namespace malkus::cli
