#include "server/language/flatten/network.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "server/base/poll.h"
#include "server/io/tables/text.h"
#include "server/language/plan/formulas.h"

namespace malkus::language {
namespace {

class Instantiator {
 public:
  Instantiator(Network& network, Diagnostics& diagnostics)
      : network_(network), diagnostics_(diagnostics) {}

  void Expand(int id, int parent) {
    base::Poll();
    network_.tree_order.push_back(id);
    At(id).clock = At(id).plan->period != nullptr ? id : parent == kNone ? kNone : At(parent).clock;
    if (At(id).owns_parameters) AddModuleSlots(id);
    AddPortSlots(id, parent);
    const Plan& plan = *At(id).plan;
    At(id).first_child = static_cast<int>(network_.instances.size());
    for (const ChildPlan& child : plan.children) AddChild(child, id);
    for (int i = 0; i < std::ssize(plan.children); ++i) {
      if (At(At(id).first_child + i).plan != nullptr) Expand(At(id).first_child + i, id);
    }
    const int rank = 2 * At(id).depth;
    for (const Start& start : plan.starts)
      network_.AddStart(*start.path, *start.formula, id, rank, diagnostics_);
    if (At(id).as_child == nullptr) return;
    for (const Start& start : At(id).as_child->starts) {
      network_.AddStart(*start.path, *start.formula, id, rank - 1, diagnostics_);
    }
  }

 private:
  Instance& At(int id) { return network_.instances[id]; }
  int NextSlot() const { return static_cast<int>(network_.slots.size()); }
  void AddSlot(const Port& port, int id) {
    network_.slots.push_back({Slot::Kind::kPort, port.origin, id, &port, port.formula, id});
  }

  void AddModuleSlots(int id) {
    const Module& module = *At(id).plan->module;
    At(id).first_parameter = NextSlot();
    for (const Port& parameter : module.parameters.list) AddSlot(parameter, id);
    for (const FunctionPlan& function : module.functions) {
      network_.slots.push_back(
          {.kind = Slot::Kind::kFunction, .instance = id, .formula = function.body, .scope = id});
    }
  }

  void AddPortSlots(int id, int parent) {
    const int first = At(id).first_port = NextSlot();
    for (const Port& port : At(id).plan->ports.list) AddSlot(port, id);
    if (const ChildPlan* child = At(id).as_child) {
      for (const ChildPlan::Feed& feed : child->feeds) {
        Slot& slot = network_.slots[first + feed.port];
        slot.formula = feed.formula;
        slot.origin = feed.origin;
        slot.scope = parent;
      }
      for (const ChildPlan::Join& join : child->joins) {
        network_.slots[first + join.port].variable =
            network_.slots[At(parent).first_port + join.parent_port].variable;
      }
    }
    for (int number = first; number < NextSlot(); ++number) {
      Slot& slot = network_.slots[number];
      if (!slot.is(Port::Kind::kVariable)) continue;
      if (slot.variable == kNone) {
        slot.variable = static_cast<int>(network_.variables.size());
        network_.variables.emplace_back();
      }
      std::vector<int>& members = network_.variables[slot.variable].members;
      members.push_back(number);
      if (!slot.port->is_updated && !network_.slots[members[0]].port->is_updated) continue;
      if (members.size() > 1 || (At(id).clock == kNone && !At(id).plan->incomplete)) {
        diagnostics_.Error(
            slot.port->place, network_.PathOf(number),
            members.size() > 1
                ? "a variable wire adds rates, so it cannot join a variable that has an update"
                : "updates take place at ticks, but this component has no clock");
      }
    }
  }

  void AddChild(const ChildPlan& child, int parent) {
    base::Poll();
    const int id = static_cast<int>(network_.instances.size());
    Instance instance{.plan = child.plan,
                      .as_child = &child,
                      .path = JoinPath(At(parent).path, child.name),
                      .depth = At(parent).depth + 1,
                      .first_parameter = At(parent).first_parameter,
                      .owns_parameters = child.imported,
                      .feeds_in_doubt = At(parent).plan->incomplete ||
                                        diagnostics_.IsIncomplete(child.component) ||
                                        (child.plan != nullptr && child.plan->incomplete),
                      .copies = At(parent).copies};
    if (child.replicate != nullptr && instance.copies != kNone) {
      diagnostics_.Error(child.replicate->place, instance.path,
                         "replication inside a copy is not supported; replicate one of the two, by "
                         "the product of the counts");
      instance.plan = nullptr;
    } else if (child.replicate != nullptr && child.plan != nullptr) {
      instance.copies = id;
      instance.count_slot = NextSlot();
      network_.slots.push_back({.kind = Slot::Kind::kCount,
                                .instance = id,
                                .formula = child.replicate,
                                .scope = parent});
    }
    network_.instances.push_back(std::move(instance));
  }

  Network& network_;
  Diagnostics& diagnostics_;
};

// Removes a final "[3]" or "[0,1]" from the path, and returns the numbers.
Target TakeElement(std::string_view& path) {
  const std::size_t bracket = path.rfind('[');
  if (bracket == path.npos || !path.ends_with(']')) return {};
  const auto read = [](std::string_view text, int& number) {
    text = tables::Trim(text);
    return std::from_chars(text.data(), text.data() + text.size(), number).ptr ==
               text.data() + text.size() &&
           number >= 0;
  };
  const std::string_view inside = path.substr(bracket + 1, path.size() - bracket - 2);
  const std::size_t comma = inside.find(',');
  Target target;
  if (!read(inside.substr(0, comma), target.element) ||
      (comma != inside.npos && !read(inside.substr(comma + 1), target.column)))
    return {};
  path = path.substr(0, bracket);
  return target;
}

// Whether it is name*f or name/f, where f does not read the name.
bool IsScaledName(const expr::Syntax& syntax) {
  using Kind = expr::Term::Kind;
  const std::vector<expr::Term>& terms = syntax.terms;
  if (terms.size() < 3 || terms[0].kind != Kind::kName) return false;
  int operands = 0;  // Of f, so far.
  for (const expr::Term& term : std::span(terms).subspan(1, terms.size() - 2)) {
    operands += 1 - term.count;
    if (operands < 1 || (term.kind == Kind::kName && term.symbol == 0)) return false;
  }
  return terms.back().kind == Kind::kMultiply || terms.back().kind == Kind::kDivide;
}

// What a path that leads nowhere may have been meant as: the same port elsewhere, else the nearest.
std::string SuggestPath(const Network& network, int from, std::string_view path,
                        const Network::Search& search) {
  if (path.find('[') != path.npos)
    return "; an index is a whole number from 0 and comes last, as in cells.u[3]";
  constexpr int kMostConsidered = 50'000;
  const std::string& prefix = network.instances[from].path;
  const std::string_view name = path.substr(path.rfind('.') + 1);
  Nearest nearest(path);
  std::string namesake;
  for (int slot = network.instances[from].owns_parameters ? network.instances[from].first_parameter
                                                          : network.instances[from].first_port,
           considered = 0;
       slot < std::ssize(network.slots) && considered < kMostConsidered; ++slot) {
    if (network.slots[slot].kind != Slot::Kind::kPort || !search.wanted(network.slots[slot]))
      continue;
    const std::string whole = network.PathOf(slot);
    if (!prefix.empty() && !whole.starts_with(prefix + ".")) break;
    const std::string_view relative =
        std::string_view(whole).substr(prefix.empty() ? 0 : prefix.size() + 1);
    if (namesake.empty() && network.slots[slot].port->name == name) namesake = relative;
    nearest.Consider(relative);
    ++considered;
  }
  return nearest.likely().empty() && !namesake.empty()
             ? Cat("; did you mean ", Quoted(namesake), "?")
             : nearest.Hint();
}

}  // namespace

std::string Network::PathOf(int slot) const {
  base::Poll();
  const Slot& entry = slots[slot];
  const Instance& instance = instances[entry.instance];
  if (entry.kind != Slot::Kind::kFunction)
    return JoinPath(instance.path, entry.port == nullptr ? "" : entry.port->name);
  return JoinPath(instance.path,
                  instance.plan->module->functions[slot - SlotOfFunction(0, entry.instance)].name);
}

int Network::SlotOf(Reference reference, int scope) const {
  base::Poll();
  const Instance& own = instances[scope];
  switch (reference.kind) {
    case Reference::Kind::kSlot:
      return reference.number;
    case Reference::Kind::kParameter:
      return own.first_parameter + reference.number;
    case Reference::Kind::kPort: {
      const Instance& owner =
          reference.child < 0 ? own : instances[own.first_child + reference.child];
      return owner.plan == nullptr ? kNone : owner.first_port + reference.number;
    }
    default:
      return kNone;
  }
}

int Network::SlotOfFunction(int function, int scope) const {
  const Instance& instance = instances[scope];
  return instance.first_parameter +
         static_cast<int>(instance.plan->module->parameters.list.size()) + function;
}

void Network::AppendReads(int slot, std::vector<int>& reads) const {
  const Slot& entry = slots[slot];
  if (entry.formula != nullptr) AppendReads(*entry.formula, entry.scope, reads);
}

void Network::AppendReads(const Formula& formula, int scope, std::vector<int>& reads) const {
  for (const Reference& name : formula.names) {
    if (const int read = SlotOf(name, scope); read != kNone) reads.push_back(read);
  }
  for (const Callee& callee : formula.callees) {
    if (callee.kind == Callee::Kind::kFunction)
      reads.push_back(SlotOfFunction(callee.number, scope));
  }
}

std::optional<Target> Network::Find(int from, std::string_view path, const Place& place,
                                    const Search& search, Diagnostics& diagnostics) const {
  path = tables::Trim(path);
  const auto [none, element, column] = TakeElement(path);
  std::string_view rest = path;
  const Instance* instance = &instances[from];
  for (std::size_t dot = 0; (dot = rest.find('.')) != rest.npos; rest.remove_prefix(dot + 1)) {
    const auto child = instance->plan->child_numbers.find(rest.substr(0, dot));
    if (child == instance->plan->child_numbers.end()) break;
    instance = &instances[instance->first_child + child->second];
    if (instance->plan == nullptr) return std::nullopt;
  }
  if (const int port = instance->plan->ports.Find(rest); port >= 0)
    return Target{instance->first_port + port, element, column};
  // No port can have a word of the language as its name, so `pi` leads to pi_, or to pi__ beside
  // that. A species' ".amount" may follow.
  const std::string_view word = rest.substr(0, rest.find('.'));
  int of_word = -1;
  for (std::string name(rest); !expr::IsName(word);) {
    const int port = instance->plan->ports.Find(name.insert(word.size(), "_"));
    if (port < 0) break;
    of_word = port;
  }
  if (of_word >= 0) return Target{instance->first_port + of_word, element, column};
  const int parameter =
      instance->owns_parameters ? instance->plan->module->parameters.Find(rest) : kNone;
  if (parameter >= 0) return Target{instance->first_parameter + parameter, element, column};
  if (!instance->plan->incomplete && !diagnostics.halted()) {
    diagnostics.Error(place, search.owner,
                      Cat("there is no ", search.noun, " ", Quoted(path),
                          SuggestPath(*this, from, path, search)));
  }
  return std::nullopt;
}

void Network::AddStart(const std::string& path, const Formula& formula, int scope, int rank,
                       Diagnostics& diagnostics) {
  const Place place{&path};
  const Search search{"variable", [](const Slot& slot) { return slot.is(Port::Kind::kVariable); },
                      rank < 0 ? "init" : JoinPath(instances[scope].path, "initial")};
  const std::optional<Target> target = Find(scope, path, place, search, diagnostics);
  if (!target) return;
  const Slot slot = slots[target->slot];
  if (slot.variable != kNone)
    return variables[slot.variable].starts.push_back(
        AddGiven(*target, formula, scope, rank, place));
  if (target->element == kNone && VariableOfSpecies(target->slot) != kNone)
    return AddStartOfSpecies(target->slot, formula, scope, rank, place);
  slot.port->feed_in_doubt = true;
  const std::string remedy = rank < 0 && slot.settable() ? "; use " + Mention("overrides.set") : "";
  diagnostics.Error(place, search.owner,
                    Cat(Quoted(path), " is ", Article(slot.port->kind),
                        ", but only a variable has a start value", remedy));
}

int Network::VariableOfSpecies(int slot) const {
  // At most an amount, from a concentration, from the amount that is the variable.
  constexpr int kMostConversions = 2;
  for (int i = 0; i < kMostConversions && slot != kNone && slots[slot].variable == kNone; ++i) {
    const Slot& entry = slots[slot];
    if (!entry.is(Port::Kind::kOutput) || entry.port->is_unknown || entry.formula == nullptr) break;
    const v1::PortLabel* label = entry.port->label;
    const bool is_species =
        entry.port->is_implied ||
        (label != nullptr && label->species_case() != v1::PortLabel::SPECIES_NOT_SET);
    if (!is_species || !IsScaledName(entry.formula->syntax)) break;
    slot = SlotOf(entry.formula->names[0], entry.scope);
  }
  return slot == kNone ? kNone : slots[slot].variable;
}

// From s = v*f follows v = s/start(f), and so on down to the variable.
void Network::AddStartOfSpecies(int slot, const Formula& formula, int scope, int rank,
                                const Place& place) {
  using Kind = expr::Term::Kind;
  const int variable = VariableOfSpecies(slot);
  const Target head{variables[variable].members[0]};
  // A number that is given to a variable has no value until the start is built.
  Given given =
      AddGiven(formula.numbers.empty() ? head : Target{slot}, formula, scope, rank, place);
  while (slots[slot].variable == kNone) {
    const Slot species = slots[slot];
    const auto inverse = std::make_shared<Formula>(*species.formula);
    conversions.push_back(inverse);
    expr::Term last = inverse->syntax.terms.back();
    last.kind = last.kind == Kind::kMultiply ? Kind::kDivide : Kind::kMultiply;
    inverse->syntax.terms.back() = {Kind::kCall, 1, static_cast<int>(inverse->callees.size())};
    inverse->syntax.terms.push_back(last);
    inverse->syntax.functions.push_back({"start"});
    inverse->callees.emplace_back();
    slot = SlotOf(std::exchange(inverse->names[0], {Reference::Kind::kSlot, given.slot}),
                  species.scope);
    given = AddGiven(head, *inverse, species.scope, rank, place);
  }
  variables[variable].starts.push_back(given);
}

Given Network::AddGiven(Target target, const Formula& formula, int scope, int rank,
                        const Place& place) {
  const Slot receiver = slots[target.slot];
  const Origin origin = rank < 0 ? Origin::kRun : Origin::kDefinition;
  slots.push_back({Slot::Kind::kGiven, origin, receiver.instance, receiver.port, &formula, scope});
  return {static_cast<int>(slots.size()) - 1, target.element, rank, place, target.column};
}

Network Instantiate(const Plan& root, Diagnostics& diagnostics) {
  Network network;
  network.instances.push_back(
      {.plan = &root, .owns_parameters = true, .feeds_in_doubt = root.incomplete});
  Instantiator(network, diagnostics).Expand(0, kNone);
  return network;
}

}  // namespace malkus::language
