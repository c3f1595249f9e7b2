#include "server/language/flatten/component.h"

#include <algorithm>
#include <vector>

namespace malkus::language {
namespace {

int FindComponent(const std::string& path, const Network& network, Diagnostics& diagnostics) {
  if (path == kRootPath) return 0;
  Nearest nearest(path);
  for (int i = 1; i < std::ssize(network.instances); ++i) {
    if (network.instances[i].path == path) return i;
    nearest.Consider(network.instances[i].path);
  }
  diagnostics.Error({&path}, "component",
                    Cat("there is no component ", Quoted(path),
                        network.instances.size() == 1
                            ? "; the model has no children, and \".\" names the model itself"
                            : nearest.Hint()));
  return kNone;
}

// Its outputs, or its variables if it has none.
std::vector<Column> ColumnsOfComponent(const Network& network, const Instance& instance) {
  std::vector<Column> columns;
  for (const Port::Kind kind : {Port::Kind::kOutput, Port::Kind::kVariable}) {
    for (int slot = instance.first_port; const Port& port : instance.plan->ports.list) {
      if (port.kind == kind && !port.is_implied)
        columns.push_back({network.PathOf(slot), {slot}, port.place});
      ++slot;
    }
    if (!columns.empty()) break;
  }
  return columns;
}

}  // namespace

bool IsWithin(std::string_view path, std::string_view component) {
  return component == kRootPath ||
         (path.starts_with(component) &&
          (path.size() == component.size() || path[component.size()] == '.'));
}

void CutAround(const std::string& component, Plans& plans, Network& network,
               Diagnostics& diagnostics) {
  const int own = FindComponent(component, network, diagnostics);
  if (own == kNone) return;
  const auto is_inside = [&](int instance) {
    return IsWithin(network.instances[instance].path, component);
  };
  // A predictive controller looks ahead along the parameters, so it needs their formulas of time.
  const bool predicts = std::ranges::any_of(network.instances, [&](const Instance& each) {
    return each.plan != nullptr && each.plan->prediction != nullptr &&
           IsWithin(each.path, component);
  });
  const auto is_foreseen = [&](int slot) {
    std::vector<int> reads;
    network.AppendReads(slot, reads);
    return predicts && std::ranges::all_of(reads, [&](int read) {
             return network.slots[read].kind == Slot::Kind::kFunction ||
                    network.slots[read].is(Port::Kind::kParameter);
           });
  };
  for (int number = 0; number < std::ssize(network.slots); ++number) {
    Slot& slot = network.slots[number];
    if (slot.kind != Slot::Kind::kPort || slot.variable != kNone) continue;
    if (slot.is(Port::Kind::kParameter) && is_foreseen(number)) continue;
    if (!is_inside(slot.instance)) {
      if (slot.is(Port::Kind::kParameter)) network.cut[number] = false;
    } else if (slot.is(Port::Kind::kInput) && slot.formula == nullptr) {
      slot.formula = &plans.formulas.emplace_back(Formula{.place = slot.port->place,
                                                          .syntax = {.terms = {{.number = 0}}},
                                                          .plain = true,
                                                          .numbers = {0},
                                                          .nodes = 1});
      network.cut[number] = true;
    } else if (!is_inside(slot.scope) || slot.origin == Origin::kRun) {
      network.cut[number] = false;
    }
  }
  for (const JoinedVariable& variable : network.variables) {
    const auto is_own = [&](int slot) { return is_inside(network.slots[slot].instance); };
    const auto other = std::ranges::find_if(variable.members, [&](int slot) {
      return !is_own(slot) && network.slots[slot].formula != nullptr;
    });
    const auto shared = std::ranges::find_if(variable.members, is_own);
    if (other == variable.members.end() || shared == variable.members.end()) continue;
    diagnostics.Error(network.slots[*shared].port->place, network.PathOf(*shared),
                      Cat("this variable is joined with ", network.PathOf(*other),
                          ", which adds to its rate, so ", component, " cannot stand alone"));
  }
  network.columns = ColumnsOfComponent(network, network.instances[own]);
  if (network.columns.empty())
    diagnostics.Error({&component}, "component", Cat(component, " has no output and no variable"));
}

}  // namespace malkus::language
