#include "server/analysis/control/operating_point.h"

#include <algorithm>

namespace malkus::control {

absl::StatusOr<OperatingPoint> ReportOperatingPoint(Question& question, const Engine& engine,
                                                    bool is_design, v1::Linearization& result) {
  absl::StatusOr<OperatingPoint> point = FindOperatingPoint(question, engine);
  if (!point.ok()) return point;
  if (is_design && !point->far.empty()) return absl::FailedPreconditionError(point->far);
  result.mutable_notes()->Add(question.notes.begin(), question.notes.end());
  if (!point->far.empty()) result.add_notes(point->far);
  // The sums turn -0 into 0.
  const auto value_of = [&](const PlantInput& input) {
    return question.subject.system.parameters[input.parameter].values[input.element] + 0.0;
  };
  const auto define = [](v1::Definition& definition, const std::string& name, double number) {
    definition.set_name(name);
    definition.set_number(number);
  };
  for (const PlantInput& input : question.inputs) {
    result.add_inputs(input.path);
    result.add_input_values(value_of(input));
  }
  for (const PlantInput& input : question.free) {
    if (std::ranges::count(question.inputs, input.path, &PlantInput::path) == 0)
      define(*result.add_free_values(), input.path, value_of(input));
  }
  for (Index i = 0; i < point->drift.size(); ++i) {
    if (point->drift[i] != 0) define(*result.add_drifts(), question.NameOf(i), point->drift[i]);
  }
  return point;
}

}  // namespace malkus::control
