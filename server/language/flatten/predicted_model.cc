#include "server/language/flatten/predicted_model.h"

#include <algorithm>

#include "server/language/plan/module_planner.h"

namespace malkus::language {
namespace {

constexpr int kModelInstance = 1;

}  // namespace

PredictedModel::PredictedModel(const Instance& controller, std::span<const Binding> bindings,
                               bool is_complete, Diagnostics& diagnostics)
    : diagnostics_(diagnostics),
      prediction_(*controller.plan->prediction),
      model_(*prediction_.model.plan),
      whole_{.component = controller.plan->component, .module = controller.plan->module} {
  // In discrete time, the updates take the place of rates, and the period is the last output.
  if (model_.period != nullptr) {
    for (Port& port : model_.ports.list) port.is_updated = false;
    model_.ports.list.push_back(
        {Port::Kind::kOutput, "clock", model_.period->place, model_.period, Origin::kDefinition});
    model_.period = nullptr;
  }
  whole_.children.emplace_back(prediction_.model).plan = &model_;
  whole_.totals = controller.plan->totals;
  AddOutput(prediction_.cost, "mpc.cost");
  AddOutput(prediction_.final_cost, "mpc.final_cost");
  for (const Formula* each : prediction_.keep) AddOutput(each, "mpc.keep");
  for (const PredictionPlan::Move& each : prediction_.moves) AddOutput(each.bounds, "mpc.move");
  for (const Binding& each : bindings) {
    if (each.kind != Binding::Kind::kPort || model_.ports.Find(each.name) >= 0) continue;
    whole_.ports.numbers.emplace(each.name, whole_.ports.list.size());
    whole_.ports.list.push_back({.name = each.name, .place = {whole_.component}});
  }

  network_ = Instantiate(whole_, diagnostics);
  for (Instance& each : network_.instances) each.path = JoinPath(controller.path, each.path);
  for (Formula& each : formulas_) Resolve(each);
  for (const Binding& each : bindings) Bind(each);
  if (!diagnostics.failed())
    OrderSlots(network_, is_complete ? MayLackValue::kNothing : MayLackValue::kAnything,
               diagnostics);
  if (!diagnostics.failed()) flattened_ = Flatten(network_, diagnostics);
}

void PredictedModel::AddOutput(const Formula* formula, std::string_view name) {
  if (formula == nullptr) return;
  outputs_.push_back(formula);
  whole_.ports.list.push_back({Port::Kind::kOutput, name, formula->place,
                               &formulas_.emplace_back(*formula), Origin::kDefinition});
}

// The model's names come first, then the controller's, and then those that the file shares.
void PredictedModel::Resolve(Formula& formula) {
  for (std::size_t i = 0; const auto& [name, offset] : formula.syntax.names) {
    Reference& reference = formula.names[i++];
    if (name.find('.') == std::string::npos && model_.ports.Find(name) < 0) {
      const int port = whole_.ports.Find(name);
      reference =
          port >= 0 ? Reference{Reference::Kind::kPort, port} : FindShared(*whole_.module, name);
    } else if (const std::optional<Target> target = network_.Find(
                   kModelInstance, name, formula.At(offset),
                   Network::AnyPort(JoinPath(network_.instances[0].path, "mpc")), diagnostics_)) {
      reference = {Reference::Kind::kSlot, target->slot};
    }
  }
}

void PredictedModel::Bind(const Binding& binding) {
  const Instance& whole = network_.instances[0];
  const int of_model = model_.ports.Find(binding.name);
  Slot& slot =
      network_.slots[binding.kind == Binding::Kind::kShared
                         ? whole.first_parameter + whole_.module->parameters.Find(binding.name)
                     : of_model >= 0 ? network_.instances[kModelInstance].first_port + of_model
                                     : whole.first_port + whole_.ports.Find(binding.name)];
  network_.varied.push_back({.parameter = -1});
  if (!slot.settable()) return;
  slot.formula =
      &formulas_.emplace_back(Formula{.place = slot.port->place,
                                      .plain = true,
                                      .numbers = binding.numbers,
                                      .is_array = binding.value.length != expr::kScalar,
                                      .rows = binding.value.rows,
                                      .varied = static_cast<int>(network_.varied.size()) - 1});
  slot.origin = Origin::kRun;
}

std::optional<expr::Value> PredictedModel::ValueOf(const Formula* formula) const {
  if (formula == nullptr || flattened_.values.empty()) return std::nullopt;
  const auto output = std::ranges::find(outputs_, formula);
  return flattened_.values[output != outputs_.end()
                               ? network_.instances[0].first_port + (output - outputs_.begin())
                               : network_.instances[kModelInstance].first_port +
                                     std::ssize(model_.ports.list) - 1];
}

std::optional<expr::Value> PredictedModel::ValueOfInput(std::string_view name) const {
  if (flattened_.values.empty()) return std::nullopt;
  return flattened_.values[network_.instances[kModelInstance].first_port + model_.ports.Find(name)];
}

std::string_view PredictedModel::NameOf(const engine::Variable& variable) const {
  return std::string_view(variable.path).substr(network_.instances[kModelInstance].path.size() + 1);
}

}  // namespace malkus::language
