// The part of Values that gives a live run its knobs.

#include "server/language/flatten/knobs.h"

#include <cmath>
#include <utility>

#include "server/language/flatten/values.h"

namespace malkus::language {

using expr::NodeId;
using expr::Op;
using expr::Value;

// Gives the knob a parameter with those values, unless it has one, and applies its setting.
void Values::Install(Knob knob, const std::vector<double>& values, bool has_formula) {
  std::vector<engine::Parameter>& parameters = system_.parameters;
  const auto add = [&](std::vector<double> numbers) {
    parameters.push_back({knob.path, std::move(numbers)});
    return static_cast<int>(parameters.size()) - 1;
  };
  if (knob.parameter == kNone) knob.parameter = add(values);
  if (has_formula) knob.flags = add(std::vector<double>(values.size()));
  const auto setting = live->settings.find(knob.path);
  const bool is_set = setting != live->settings.end() && setting->second.size() == values.size();
  for (std::size_t i = 0; is_set && i < values.size(); ++i) {
    if (std::isnan(setting->second[i])) continue;
    parameters[knob.parameter].values[i] = setting->second[i];
    if (has_formula) parameters[knob.flags].values[i] = 1;
  }
  knobs.list.push_back(std::move(knob));
}

Value Values::WithKnob(int slot, Value value) {
  expr::Graph& graph = system_.graph;
  const Slot& entry = network_.slots[slot];
  const int copies = network_.instances[entry.instance].copies;
  int size = value.elements.empty() ? graph.size(value.node) : value.length;
  if (copies != kNone && size == expr::kScalar && !entry.port->is_whole) {
    knobs.any_shared = true;
    if (live->per_copy) size = counts[copies];
  }
  Knob knob{.path = network_.PathOf(slot), .shape = {size, value.rows}, .parameter = kNone};
  std::vector<double> numbers(expr::ElementCount(size));
  const bool is_number = !entry.formula->numbers.empty() && value.elements.empty() &&
                         graph[value.node].op == Op::kParameter;
  if (live->keeps_formulas && !is_number) return value;
  if (is_number && graph.size(value.node) == size) {
    knob.parameter = static_cast<int>(graph[value.node].payload);
  } else if (is_number) {
    numbers.assign(numbers.size(), entry.formula->numbers[0]);
  }
  knobs.of_slot[slot] = static_cast<int>(knobs.list.size());
  Install(std::move(knob), numbers, /*has_formula=*/!is_number);

  const NodeId own = graph.Parameter(knobs.list.back().parameter, size);
  if (is_number) return {own, value.length, {}, value.rows};
  const NodeId is_set = graph.Make(
      Op::kNotEqual, {graph.Parameter(knobs.list.back().flags, size), graph.Constant(0)});
  if (value.elements.empty()) value.node = graph.Make(Op::kSelect, {is_set, own, value.node});
  for (int i = 0; NodeId & each : value.elements) {
    each = graph.Make(Op::kSelect, {graph.Element(is_set, i), graph.Element(own, i), each});
    ++i;
  }
  return value;
}

std::optional<NodeId> Values::KnobOfStart(NodeId x, const Place& place, const Site& site) {
  const std::optional<std::vector<double>> numbers = ElementsOf(x, place, site);
  if (!numbers) return std::nullopt;
  const std::string owner = PathOf(site);
  const int size = system_.graph.size(x);
  Install({.path = Cat("start ", starts_[owner]++, " in ", owner),
           .shape = {size},
           .parameter = kNone,
           .start_of = x},
          *numbers, /*has_formula=*/false);
  return system_.graph.Parameter(knobs.list.back().parameter, size);
}

void Values::Assume(NodeId node, const std::optional<std::vector<double>>& values,
                    bool (*test)(double)) {
  if (live != nullptr && values && !system_.graph.AsConstant(node))
    knobs.assumptions.push_back({node, *values, test});
}

}  // namespace malkus::language
