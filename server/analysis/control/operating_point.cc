#include "server/analysis/control/operating_point.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "server/analysis/control/linear/parts.h"

namespace malkus::control {
namespace {

// Says which output has slopes that change while the variables drift, if any does.
std::string UnsteadyOutputText(const Question& question, const OperatingPoint& point) {
  if (question.outputs.empty() || point.drift.isZero(0)) return "";
  Vector later = point.state;
  for (Index i = 0; i < later.size(); ++i) {
    // No likely function of an angle repeats after this.
    if (point.drift[i] != 0) later[i] += 0.7310585786 * (1 + std::abs(later[i]));
  }
  const PartsWanted wanted = {.inputs = question.inputs, .only_outputs = true};
  const absl::StatusOr<LinearParts> here = PartsAt(question, point.state, wanted);
  const absl::StatusOr<LinearParts> there = PartsAt(question, later, wanted);
  if (!here.ok() || !there.ok()) return "";
  for (Index i = 0; i < here->outputs.rows(); ++i) {
    const double change = (there->outputs.row(i) - here->outputs.row(i)).norm();
    if (change <= 1e-9 * here->outputs.row(i).norm()) continue;
    return question.outputs[i].name +
           " is not linear in a variable that does not rest, so its slopes keep changing; measure "
           "that variable itself";
  }
  return "";
}

}  // namespace

absl::StatusOr<OperatingPoint> ReportOperatingPoint(Question& question, const Engine& engine,
                                                    bool is_design, v1::Linearization& result) {
  absl::StatusOr<OperatingPoint> point = FindOperatingPoint(question, engine);
  if (!point.ok()) return point;
  if (is_design && !point->far.empty()) return absl::FailedPreconditionError(point->far);
  result.mutable_notes()->Add(question.notes.begin(), question.notes.end());
  if (!point->far.empty()) result.add_notes(point->far);
  if (const std::string unsteady = UnsteadyOutputText(question, *point); !unsteady.empty()) {
    if (is_design) return absl::FailedPreconditionError(unsteady);
    result.add_notes(unsteady);
  }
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
