#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "server/language/flatten/flatten.h"

namespace malkus::language {

// A predictive controller's model with its costs, flattened apart from the rest, into a system of
// its own. What comes from outside is a parameter there.
class PredictedModel {
 public:
  // A value from outside. Its numbers matter only if they shape the system.
  struct Binding {
    enum class Kind : std::uint8_t { kShared, kPort, kMove };

    Kind kind = Kind::kPort;
    std::string_view name;
    expr::Value value;  // In the outer graph.
    std::vector<double> numbers;
  };

  // An input of the model with no binding keeps its default. Only if `is_complete` must it have
  // one.
  PredictedModel(const Instance& controller, std::span<const Binding> bindings, bool is_complete,
                 Diagnostics& diagnostics);
  PredictedModel(const PredictedModel&) = delete;

  engine::System& system() { return flattened_.system; }
  // Of one of the controller's costs, conditions or bounds, or the model's period.
  std::optional<expr::Value> ValueOf(const Formula* formula) const;
  std::optional<expr::Value> ValueOfInput(std::string_view name) const;
  // Where each binding went. A parameter of -1 says that nothing takes it.
  const VariedParameter& ParameterOf(std::size_t binding) const {
    return flattened_.varied[binding];
  }
  // A variable's path within the model.
  std::string_view NameOf(const engine::Variable& variable) const;

 private:
  void AddOutput(const Formula* formula, std::string_view name);
  void Bind(const Binding& binding);
  void Resolve(Formula& formula);

  Diagnostics& diagnostics_;
  const PredictionPlan& prediction_;
  Plan model_;
  Plan whole_;  // It has the costs as its outputs, and the model as its child.
  std::deque<Formula> formulas_;
  std::vector<const Formula*> outputs_;  // Whose copies are the first ports of the whole.
  Network network_;
  Flattened flattened_;
};

}  // namespace malkus::language
