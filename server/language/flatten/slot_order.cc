// Puts the slots in an order in which they can be computed, or says why there is none.

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "server/language/flatten/network.h"
#include "server/language/plan/module_planner.h"
#include "server/language/plan/order.h"

namespace malkus::language {
namespace {

void AppendCount(const Network& network, int slot, std::vector<int>& needed) {
  const int copies = network.instances[network.slots[slot].instance].copies;
  if (copies != kNone) needed.push_back(network.instances[copies].count_slot);
}

void AppendNeedsOfMove(const Network& network, int id, std::vector<int>& needed) {
  const Instance& instance = network.instances[id];
  const PredictionPlan& prediction = *instance.plan->prediction;
  for (int i = 0; i < std::ssize(instance.plan->module->parameters.list); ++i)
    needed.push_back(instance.first_parameter + i);
  for (const int port : prediction.reads) needed.push_back(instance.first_port + port);
  for (const Formula* count : {prediction.horizon, prediction.iterations, prediction.steps}) {
    if (count != nullptr) network.AppendReads(*count, id, needed);
  }
  if (instance.clock != kNone)
    network.AppendReads(*network.instances[instance.clock].plan->period, instance.clock, needed);
}

// A variable needs only what tells its size. Its rate is computed after all the slots.
void AppendNeeds(const Network& network, int number, std::vector<int>& needed) {
  const Slot& slot = network.slots[number];
  if (slot.variable != kNone) {
    const JoinedVariable& variable = network.variables[slot.variable];
    if (number != variable.members[0]) return needed.push_back(variable.members[0]);
    for (const int member : variable.members) AppendCount(network, member, needed);
    for (const Given& start : variable.starts) needed.push_back(start.slot);
    return;
  }
  if (slot.kind != Slot::Kind::kCount) AppendCount(network, number, needed);
  if (slot.is(Port::Kind::kOutput) && slot.port->is_move)
    AppendNeedsOfMove(network, slot.instance, needed);
  network.AppendReads(number, needed);
  if (const auto found = network.set_elements.find(number); found != network.set_elements.end()) {
    for (const Given& given : found->second) needed.push_back(given.slot);
  }
}

// Any other loop becomes an equation.
void ReportLoop(Network& network, std::span<const int> needs, Diagnostics& diagnostics) {
  const auto slot_at = [&network](int number) -> const Slot& { return network.slots[number]; };
  const auto first_where = [&](const auto& test) {
    const auto found = std::ranges::find_if(needs, test, slot_at);
    return found == needs.end() ? kNone : *found;
  };
  const auto report = [&](int slot, const std::string& message) {
    diagnostics.Error(slot_at(slot).formula->place, network.PathOf(slot), message);
  };
  if (const int count =
          first_where([](const Slot& slot) { return slot.kind == Slot::Kind::kCount; });
      count != kNone) {
    return report(count, "the number of copies depends on the copies themselves");
  }
  if (const int variable = first_where([](const Slot& slot) { return slot.variable != kNone; });
      variable != kNone) {
    const int start = first_where([](const Slot& slot) { return slot.kind == Slot::Kind::kGiven; });
    return report(start, Cat("a start value must be constant, but this depends on the variable ",
                             network.PathOf(variable)));
  }
  // Shown as the values flow, from a definition of the run if there is one, else from an output.
  int first = first_where([](const Slot& slot) { return slot.origin == Origin::kRun; });
  if (first == kNone)
    first = first_where([](const Slot& slot) { return slot.origin == Origin::kDefinition; });
  if (first == kNone) first = needs[0];
  std::vector<int> flow(needs.rbegin(), needs.rend());
  std::ranges::rotate(flow, std::ranges::find(flow, first));
  const std::string text = CycleText(flow, [&](int slot) { return network.PathOf(slot); });
  const auto is_port = [](const Slot& slot) {
    return slot.is(Port::Kind::kInput) || slot.is(Port::Kind::kOutput);
  };
  if (first_where(is_port) == kNone)
    return report(first, Cat("the parameters form a loop: ", text));
  network.loops.try_emplace(needs[0], text);
}

// The micro and ohm signs look the same as the Greek letters, and keyboards differ in which they
// give.
std::string LookAlikeHint(std::string_view name, const Plan& plan) {
  const auto as_greek = [](std::string_view text) {
    return absl::StrReplaceAll(std::string(text), {{"\u00B5", "\u03BC"}, {"\u2126", "\u03A9"}});
  };
  const std::string greek = as_greek(name);
  for (const Ports* ports : {&plan.ports, &plan.module->parameters}) {
    for (const Port& other : ports->list) {
      if (other.name == name || as_greek(other.name) != greek) continue;
      return Cat("; did you mean ", Quoted(other.name),
                 "? One has a Greek letter, and the other the unit sign that looks like it");
    }
  }
  return "";
}

void ReportUnfed(const Network& network, int number, bool error, Diagnostics& diagnostics) {
  const Port& port = *network.slots[number].port;
  const Instance& instance = network.instances[network.slots[number].instance];
  const std::string path = network.PathOf(number);
  // What a submodel lacks is a fault of the place where it is used.
  const bool used = instance.as_child != nullptr && !instance.as_child->component->use().empty();
  const Place place = used ? Place{instance.as_child->component} : port.place;
  if (!error)
    return diagnostics.Warning(place, path,
                               Cat("this input has no default, so a run needs ",
                                   Mention("overrides.set", Cat(path, "=VALUE"))));
  Nearest nearest(port.name);
  if (!port.declared) {
    for (const Port& other : instance.plan->ports.list) {
      if (other.declared || other.kind != Port::Kind::kInput) nearest.Consider(other.name);
    }
    ConsiderShared(*instance.plan->module, nearest);
  }
  std::string hint = nearest.likely().empty() ? "" : nearest.Hint();
  if (hint.empty() && !port.declared) hint = LookAlikeHint(port.name, *instance.plan);
  if (port.name == "π") hint = "; did you mean \"pi\"?";
  if (port.name == "e" || port.name == "E") hint = "; Euler's number is written exp(1)";
  if (port.name == "oo" || port.name == "inf")
    hint = "; expressions have no infinity, so write a large number such as 1e300";
  if (port.name == "index" || port.name == "count")
    hint = "; that name is given only inside a replicated child";
  if (port.name == "time" || port.name == "t")
    hint = Cat("; time is called ", Quoted(instance.plan->module->time), " here");
  diagnostics.Error(
      place, path,
      Cat("the input ", Quoted(port.name), " has no value",
          !hint.empty() && !port.declared ? hint
          : instance.as_child == nullptr
              ? "; give it a default under inputs, or a value with " + Mention("overrides.set")
              : "; give it a default under inputs, a wire, or a value "
                "with `with`, `forward` or " +
                    Mention("overrides.set")));
}

}  // namespace

void OrderSlots(Network& network, MayLackValue may_lack, Diagnostics& diagnostics) {
  for (int number = 0; number < std::ssize(network.slots) && !diagnostics.halted(); ++number) {
    const Slot& slot = network.slots[number];
    if (!slot.is(Port::Kind::kInput) || slot.formula != nullptr || slot.port->is_optional ||
        may_lack == MayLackValue::kAnything)
      continue;
    // With errors so far, a value may have been given in a part that could not be read.
    if (diagnostics.failed() && (network.has_unknown_set || slot.port->feed_in_doubt ||
                                 network.instances[slot.instance].feeds_in_doubt))
      continue;
    const bool allowed =
        may_lack == MayLackValue::kDeclaredByRoot && slot.instance == 0 && slot.port->declared;
    ReportUnfed(network, number, !allowed, diagnostics);
  }
  network.order = OrderByNeeds(
      static_cast<int>(network.slots.size()),
      [&network](int slot, std::vector<int>& needed) { AppendNeeds(network, slot, needed); },
      [&](std::span<const int> cycle) {
        // Functions that call each other have been reported.
        const auto is_function = [&](int slot) {
          return network.slots[slot].kind == Slot::Kind::kFunction;
        };
        if (!std::ranges::all_of(cycle, is_function)) ReportLoop(network, cycle, diagnostics);
        return !diagnostics.halted();
      });
}

}  // namespace malkus::language
