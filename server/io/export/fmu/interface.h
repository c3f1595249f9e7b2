#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/system/system.h"
#include "server/language/flatten/analysis.h"

namespace malkus::exporter {

// One number that an importer sees. An array has one for each element.
struct FmuVariable {
  enum class Kind : std::uint8_t { kTime, kInput, kParameter, kConstant, kState, kRate, kFormula };

  Kind kind = Kind::kTime;
  int reference = 0;
  std::string name;
  std::string description;
  std::string unit;
  std::optional<double> start;  // If it is given, and not computed.
  bool is_output = false;
  bool is_discrete = false;
  // For an output: the references that it reads directly, if they are known.
  std::optional<std::vector<int>> reads;
};

// What an FMU shows of a model. template/instance.c says how the references are numbered.
struct FmuInterface {
  struct Knob {
    int parameter = 0;  // Of the system.
    int reference = 0;  // Of its first element.
  };
  // The system is only right while this scalar is 1.
  struct Condition {
    expr::NodeId node = expr::kNoNode;
    std::string knobs;  // Those that it reads, for a message.
  };

  engine::System system;               // The model's, with the conditions' nodes.
  std::vector<FmuVariable> variables;  // In the order of their references.
  std::vector<Knob> knobs;
  std::vector<int> inputs;  // The system's parameters that are.
  std::vector<Condition> conditions;
  std::vector<language::Knob> starts;  // For start() of a knob.
  std::vector<std::string> built_in;   // The root's inputs that follow formulas.
  // The first reference of each block, and the end of the outputs.
  int parameters = 0;
  int constants = 0;
  int states = 0;
  int rates = 0;
  int outputs = 0;
  int end = 0;
};

// INVALID_ARGUMENT if there would be too many variables.
absl::StatusOr<FmuInterface> InterfaceOf(const language::Analysis& analysis);

}  // namespace malkus::exporter
