#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "malkus/v1/control.pb.h"
#include "server/analysis/control/equilibria/engine.h"
#include "server/analysis/control/equilibria/events.h"
#include "server/analysis/control/equilibria/plant.h"
#include "server/analysis/control/equilibria/statics.h"
#include "server/base/limits.h"

namespace malkus::control {

// What a search for an equilibrium works on. Its states are the variables of the statics.
struct Subject {
  engine::System system;  // As it is run, with the events that can change its course.
  Statics statics{system};
  // Set if the equilibrium is sought as a cycle of periodic events. The plant is then a PeriodMap.
  CommonPeriod period = {};
  std::shared_ptr<Plant> plant = {};  // It starts at the guess.
  std::vector<bool> named = {};       // For each state: whether the request gave it a value.

  // From the statics, which may have been given further variables that stand for `free`.
  void MakePlant(std::vector<PlantInput> inputs, const Engine& engine,
                 std::vector<PlantInput> free = {});
  // In both systems.
  void SetParameter(const PlantInput& input, double value);
};

// What a request asks to have linearised. The nodes are scalars of the statics.
struct Question {
  Subject subject;
  std::vector<std::string> paths = {};  // Of the states.
  std::vector<PlantInput> inputs = {};
  std::vector<PlantInput> free = {};
  std::vector<engine::Named> outputs = {};
  std::vector<engine::Named> holds = {};  // Each is to be 0.
  std::optional<double> sample_time = {};
  // The paths that states and inputs have in the full model, if this is a surrogate.
  std::map<std::string, std::string> sources = {};
  std::vector<std::string> notes = {};

  // A state's path. The next value of a sampled variable goes by that variable's.
  std::string NameOf(Index state) const;
};

// The parameters with which a loop is opened: see language::Analysis.
inline const PlantInput kChangeOfGain = {"the loop's gain", 0};
inline const PlantInput kLoopInput = {"the loop's input", 1};

// Every fault is INVALID_ARGUMENT. With `opens`, the one output is where a loop is to be opened.
absl::StatusOr<Question> ReadQuestion(const v1::LinearizeRequest& request,
                                      const base::Limits& limits, const Engine& engine,
                                      bool opens = false);

}  // namespace malkus::control
