#include "server/language/plan/names.h"

#include "server/base/poll.h"
#include "server/language/plan/module_planner.h"

namespace malkus::language {
namespace {

Reference CopyName(std::string_view name, int child) {
  if (name == "index") return {Reference::Kind::kIndex, 0, child};
  if (name == "count") return {Reference::Kind::kCount, 0, child};
  return {};
}

bool IsValid(Reference reference) { return reference.kind != Reference::Kind::kInvalid; }

}  // namespace

Reference NameFinder::FindOwn(std::string_view name) const {
  base::Poll();
  if (const int port = plan_.ports.Find(name); port >= 0) return {Reference::Kind::kPort, port};
  if (plan_.in_copy && IsValid(CopyName(name, -1))) return CopyName(name, -1);
  return FindShared(*plan_.module, name);
}

Reference NameFinder::FindChildPort(std::string_view path, const Place& place, Owner owner,
                                    std::optional<Port::Kind> wanted, std::string_view role) {
  base::Poll();
  const std::size_t dot = path.find('.');
  const std::string_view name = path.substr(0, dot);
  const auto child = plan_.child_numbers.find(name);
  if (dot != path.npos && child != plan_.child_numbers.end()) {
    const Place at_port{place.anchor, place.text, place.offset + static_cast<int>(dot) + 1};
    return FindChildPort(child->second, path.substr(dot + 1), at_port, owner, wanted, role);
  }
  if (plan_.incomplete || diagnostics_.halted()) return {};
  if (dot == path.npos) {
    diagnostics_.Error(place, owner.path(),
                       Cat(Quoted(path), " is not written child.port, but ", role));
    return {};
  }
  Nearest nearest(name);
  for (const ChildPlan& each : plan_.children) nearest.Consider(each.name);
  diagnostics_.Error(
      place, owner.path(),
      Cat("there is no child ", Quoted(name), " here",
          plan_.children.empty()
              ? "; a component sees only its own ports, so give it an input and wire that"
              : nearest.Hint()));
  // Whichever child was meant, its input of that name is not to be reported as unfed.
  for (const ChildPlan& each : plan_.children) {
    const int port = each.plan == nullptr ? -1 : each.plan->ports.Find(path.substr(dot + 1));
    if (port >= 0 && wanted == Port::Kind::kInput) each.plan->ports.list[port].feed_in_doubt = true;
  }
  return {};
}

Reference NameFinder::FindChildPort(int child, std::string_view name, const Place& place,
                                    Owner owner, std::optional<Port::Kind> wanted,
                                    std::string_view role) {
  base::Poll();
  const ChildPlan& entry = plan_.children[child];
  if (entry.plan == nullptr) return {};
  // A predictive controller has an input for each variable within its model, and a species has two
  // measures.
  if (name.find('.') != name.npos && entry.plan->prediction == nullptr &&
      entry.plan->ports.Find(name) < 0) {
    diagnostics_.Error(
        place, owner.path(),
        Cat("only the ports of ", Quoted(entry.name), " itself can be reached from here; pass ",
            Quoted(name), " through one of them"));
    return {};
  }
  Reference found = FindIn(*entry.plan, Quoted(entry.name), name, place, owner, wanted, role);
  found.child = child;
  if (IsValid(found) && PortOf(found).hidden) {
    diagnostics_.Error(place, owner.path(),
                       Cat("the variable ", Quoted(name), " of ", Quoted(entry.name),
                           " is hidden; its `variables` list, or an output_name, keeps it inside"));
    return {};
  }
  return found;
}

Reference NameFinder::FindPort(const std::string& name, Owner owner,
                               std::optional<Port::Kind> wanted, std::string_view role) {
  base::Poll();
  return FindIn(plan_, "this component", name, {&name, name}, owner, wanted, role);
}

Reference NameFinder::FindIn(const Plan& plan, std::string_view called, std::string_view name,
                             const Place& place, Owner owner, std::optional<Port::Kind> wanted,
                             std::string_view role) {
  base::Poll();
  const int number = plan.ports.Find(name);
  if (number >= 0) {
    const Port::Kind kind = plan.ports.list[number].kind;
    if (!wanted || kind == *wanted) return {Reference::Kind::kPort, number};
    diagnostics_.Error(place, owner.path(),
                       Cat(Quoted(name), " is ", Article(kind), " of ", called, ", but ", role));
    return {};
  }
  if (plan.incomplete || diagnostics_.halted()) return {};
  Nearest nearest(name);
  for (const Port& port : plan.ports.list) {
    if (!wanted || port.kind == *wanted) nearest.Consider(port.name);
  }
  const std::string_view noun =
      wanted ? Article(*wanted).substr(Article(*wanted).find(' ') + 1) : "port";
  const bool is_parameter = wanted == Port::Kind::kInput && plan.module->parameters.Find(name) >= 0;
  diagnostics_.Error(
      place, owner.path(),
      Cat(called, " has no ", noun, " ", Quoted(name),
          is_parameter ? "; it reads the parameter of that name unless it lists it under inputs"
                       : nearest.Hint()));
  if (const int meant = plan.ports.Find(nearest.likely()); meant >= 0)
    plan.ports.list[meant].feed_in_doubt = true;
  return {};
}

void NameFinder::Resolve(Formula& formula, Owner owner, int copies) {
  for (std::size_t i = 0; i < formula.names.size(); ++i) {
    const auto& [name, offset] = formula.syntax.names[i];
    Reference& reference = formula.names[i];
    if (name.find('.') != name.npos &&
        (plan_.prediction != nullptr || plan_.ports.Find(name) < 0)) {
      reference = FindChildPort(name, formula.At(offset), owner);
    } else {
      reference = FindOwn(name);
      if (!IsValid(reference) && copies >= 0) reference = CopyName(name, copies);
      if (!IsValid(reference)) Unknown(name, formula.At(offset), owner);
    }
    if (reference.kind == Reference::Kind::kPort) PortOf(reference).read = true;
  }
}

void NameFinder::Unknown(std::string_view name, const Place& place, Owner owner) {
  if (plan_.incomplete || diagnostics_.halted()) return;
  Nearest nearest(name);
  for (const Port& port : plan_.ports.list) nearest.Consider(port.name);
  ConsiderShared(*plan_.module, nearest);
  std::string hint =
      nearest.likely().empty() ? "; declare it under inputs or parameters" : nearest.Hint();
  if (plan_.child_numbers.contains(name))
    hint = Cat("; that is a child, whose ports are written ", name, ".port");
  for (const ChildPlan& child : plan_.children) {
    if (child.plan == nullptr || child.plan->ports.Find(name) < 0) continue;
    hint = Cat("; did you mean ", Quoted(JoinPath(child.name, name)), "?");
    break;
  }
  diagnostics_.Error(place, owner.path(), Cat("unknown name ", Quoted(name), hint));
}

const Port& NameFinder::PortOf(Reference reference) const {
  const Plan& plan = reference.child < 0 ? plan_ : *plan_.children[reference.child].plan;
  return plan.ports.list[reference.number];
}

}  // namespace malkus::language
