#include "client/cli/command.h"

namespace malkus::cli {

// Each is defined in the file of its name.
std::unique_ptr<Command> NewDemoCommand();
std::unique_ptr<Command> NewModelsCommand();
std::unique_ptr<Command> NewCheckCommand();
std::unique_ptr<Command> NewSimulateCommand();
std::unique_ptr<Command> NewSweepCommand();
std::unique_ptr<Command> NewFitCommand();
std::unique_ptr<Command> NewDistillCommand();
std::unique_ptr<Command> NewLinearizeCommand();
std::unique_ptr<Command> NewLqrCommand();
std::unique_ptr<Command> NewExportCommand();

std::vector<std::unique_ptr<Command>> Commands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(NewDemoCommand());
  commands.push_back(NewModelsCommand());
  commands.push_back(NewCheckCommand());
  commands.push_back(NewSimulateCommand());
  commands.push_back(NewSweepCommand());
  commands.push_back(NewFitCommand());
  commands.push_back(NewDistillCommand());
  commands.push_back(NewLinearizeCommand());
  commands.push_back(NewLqrCommand());
  commands.push_back(NewExportCommand());
  return commands;
}

}  // namespace malkus::cli
