#include "server/language/plan/wiring.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/base/poll.h"
#include "server/language/format.h"
#include "server/language/plan/formulas.h"
#include "server/language/plan/names.h"
#include "server/language/plan/prediction_planner.h"

namespace malkus::language {
namespace {

bool IsDotted(std::string_view name) { return name.find('.') != name.npos; }

// Such as 2, 2*u or cells.u[0]. A child's name may hold operators, so only the port's part counts.
bool IsComputed(std::string_view source) {
  const std::string_view port = source.substr(source.rfind('.') + 1);
  return !expr::IsName(port) && std::holds_alternative<expr::Syntax>(expr::Parse(port));
}

const std::string& ResultOf(const v1::VariableWire& wire) {
  return wire.has_parent_port() ? wire.parent_port() : wire.output_name();
}

class WiringPlanner {
 public:
  WiringPlanner(Plan& plan, Plans& plans, Diagnostics& diagnostics)
      : plan_(plan),
        component_(*plan.component),
        plans_(plans),
        diagnostics_(diagnostics),
        formulas_(plans, *plan.module, diagnostics),
        names_(plan, diagnostics) {}

  void Run() {
    CheckDistinct(component_.initial(), "initial");
    // All ports exist before any name is looked up, so the order of definitions does not matter.
    Declare(component_.inputs(), Port::Kind::kInput);
    Declare(component_.outputs(), Port::Kind::kOutput);
    Declare(component_.odes(), Port::Kind::kVariable);
    Declare(component_.unknowns(), Port::Kind::kOutput, &Port::is_unknown);
    Declare(component_.updates(), Port::Kind::kVariable, &Port::is_updated);
    if (component_.has_mpc()) ParsePrediction(component_.mpc());
    CreatePortsForWires();
    for (const v1::PortLabel& label : component_.ports()) DeclareSpecies(label);
    for (const std::string& equation : component_.equations()) ParseEquation(equation);
    if (component_.has_clock()) ParseClock(component_.clock());
    for (const v1::Definition& start : component_.initial()) {
      plan_.starts.push_back(
          {&start.name(), Own(formulas_.Make(start, In(start.name())), start.name())});
    }
    for (const v1::Event& event : component_.events()) ParseEvent(event);
    if (component_.children().empty()) CreateInputsForFreeNames();
    HideVariables();

    for (const auto& [formula, name] : unresolved_) names_.Resolve(*formula, In(name));
    for (const auto& [formula, name] : unresolved_) NoteWholeInputs(*formula);
    for (const v1::DirectedWire& wire : component_.directed_wires()) Connect(wire);
    for (const v1::VariableWire& wire : component_.variable_wires()) Join(wire);
    for (int child = 0; child < std::ssize(plan_.children); ++child) FeedChild(child);
    ResolveEvents();
    Label();
    CheckOutputsAreFed();
  }

 private:
  using ChildPort = std::pair<int, int>;

  Owner In(std::string_view name) const { return {plan_.path, name}; }
  void Error(const void* anchor, std::string_view name, const std::string& message) {
    diagnostics_.Error({anchor}, In(name).path(), message);
  }
  // A reader that could not make out a wire or an event has said so already.
  void Malformed(const void* anchor, const std::string& message) {
    if (!plan_.incomplete) Error(anchor, "", message);
  }
  void Count(const Formula& formula) {
    plan_.totals.nodes = std::min(kHuge, plan_.totals.nodes + formula.nodes);
  }

  // A message can repeat what a file could not.
  void CheckDistinct(const google::protobuf::RepeatedPtrField<v1::Definition>& definitions,
                     std::string_view where) {
    absl::flat_hash_set<std::string_view> names;
    for (const v1::Definition& each : definitions) {
      if (!names.insert(each.name()).second)
        Error(&each.name(), where, Cat(Quoted(each.name()), " is given twice"));
    }
  }

  // A formula in the component's own scope, to be resolved once all ports exist.
  const Formula* Own(Formula& formula, std::string_view name) {
    unresolved_.emplace_back(&formula, name);
    Count(formula);
    faulty_expression_ |= formula.syntax.terms.empty();
    return &formula;
  }

  Port* AddPort(Port port) {
    base::Poll();
    const auto [entry, added] = plan_.ports.numbers.emplace(port.name, plan_.ports.list.size());
    if (added) return &plan_.ports.list.emplace_back(port);
    const Port::Kind kind = plan_.ports.list[entry->second].kind;
    diagnostics_.Error(port.place, In(port.name).path(),
                       kind == port.kind ? Cat("there is already ", Article(kind), " of this name")
                                         : Cat("this is already ", Article(kind),
                                               ", so it cannot be ", Article(port.kind), " too"));
    return nullptr;
  }

  Port* AddPort(const std::string& name, Port::Kind kind, bool declared) {
    if (!CheckName(name, Article(kind), plan_.path, diagnostics_)) {
      plan_.incomplete = true;
      return nullptr;
    }
    return AddPort({.kind = kind, .name = name, .place = {&name}, .declared = declared});
  }

  void Declare(const google::protobuf::RepeatedPtrField<v1::Definition>& definitions,
               Port::Kind kind, bool Port::* trait = nullptr) {
    for (const v1::Definition& definition : definitions) {
      Port* port = AddPort(definition.name(), kind, /*declared=*/true);
      if (port != nullptr && trait != nullptr) port->*trait = true;
      const bool empty = definition.value_case() == v1::Definition::VALUE_NOT_SET;
      if (port == nullptr || (empty && (kind != Port::Kind::kVariable || plan_.incomplete)))
        continue;
      port->formula = Own(formulas_.Make(definition, In(port->name)), port->name);
      port->origin = Origin::kDefinition;
    }
  }

  // Of NAME.amount and NAME.concentration, one is the port itself, and the other an output.
  void DeclareSpecies(const v1::PortLabel& label) {
    const int number = plan_.ports.Find(label.name());
    if (number < 0 || label.species_case() == v1::PortLabel::SPECIES_NOT_SET) return;
    const auto keep = [&](std::string text, const void* cause) -> const std::string& {
      diagnostics_.MarkLike(&plans_.texts.emplace_back(std::move(text)), cause);
      return plans_.texts.back();
    };
    const bool is_amount = label.has_amount_in();
    const std::string& size = is_amount ? label.amount_in() : label.concentration_in();
    const std::string* own = &keep(label.name() + ".concentration", &label.name());
    const std::string* other = &keep(label.name() + ".amount", &label.name());
    if (is_amount) std::swap(own, other);
    if (!plan_.ports.numbers.emplace(*own, number).second) return;
    const std::string& text = keep(
        Cat(label.name(), is_amount ? "/" : "*", expr::IsName(size) ? size : Cat("(", size, ")")),
        &size);
    AddPort({.kind = Port::Kind::kOutput,
             .name = *other,
             .place = {other},
             .formula = Own(formulas_.Make(text, In(label.name())), label.name()),
             .origin = Origin::kDefinition,
             .is_implied = true});
  }

  void ParseEquation(const std::string& text) {
    std::vector<std::size_t> signs;
    for (std::size_t i = 0; (i = text.find('=', i)) != std::string::npos;
         i += text[i + 1] == '=' ? 2 : 1) {
      if (text[i + 1] != '=' &&
          (i == 0 || std::string_view("<>!").find(text[i - 1]) == std::string_view::npos))
        signs.push_back(i);
    }
    if (signs.size() != 1) {
      faulty_expression_ = true;
      return diagnostics_.Error({&text, text, static_cast<int>(signs.size() > 1 ? signs[1] : 0)},
                                In("equations").path(), "an equation has one \"=\", as in v = r*i");
    }
    const Formula* left = Own(formulas_.Make(text, In("equations"), 0, signs[0]), "equations");
    plan_.equations.push_back(
        {left, Own(formulas_.Make(text, In("equations"), signs[0] + 1), "equations")});
  }

  void ParseClock(const v1::Clock& clock) {
    if (clock.period().empty()) return Malformed(&clock, "a clock needs a period");
    plan_.period = Own(formulas_.Make(clock.period(), In("clock")), "clock");
    if (!clock.offset().empty())
      plan_.offset = Own(formulas_.Make(clock.offset(), In("clock")), "clock");
  }

  void ParsePrediction(const v1::PredictiveControl& mpc) {
    PlanPrediction(plan_, plans_, diagnostics_);
    const auto count = [&](const std::string& text) {
      return text.empty() ? nullptr : Own(formulas_.Make(text, In("mpc")), "mpc");
    };
    plan_.prediction->horizon = count(mpc.horizon());
    plan_.prediction->iterations = count(mpc.iterations());
    plan_.prediction->steps = count(mpc.steps());
  }

  void CreateUnlessKnown(const std::string& name, Port::Kind kind) {
    if (name.empty() || IsDotted(name) || plan_.ports.Find(name) >= 0) return;
    if (kind == Port::Kind::kInput && names_.FindOwn(name).kind != Reference::Kind::kInvalid)
      return;
    AddPort(name, kind, /*declared=*/false);
  }

  void CreatePortsForWires() {
    for (const v1::VariableWire& wire : component_.variable_wires())
      CreateUnlessKnown(ResultOf(wire), Port::Kind::kVariable);
    for (const v1::DirectedWire& wire : component_.directed_wires()) {
      for (const std::string& name : wire.destinations())
        CreateUnlessKnown(name, Port::Kind::kOutput);
    }
    for (const v1::DirectedWire& wire : component_.directed_wires()) {
      if (!IsComputed(wire.source())) CreateUnlessKnown(wire.source(), Port::Kind::kInput);
    }
    for (const v1::Component& child : component_.children()) {
      const auto forward = [&](const std::string& name) {
        const bool of_copies = !child.replicate().empty() && (name == "index" || name == "count");
        if (!of_copies) CreateUnlessKnown(name, Port::Kind::kInput);
      };
      for (const std::string& name : child.forward()) forward(name);
      for (const v1::Definition& feed : child.with()) {
        if (feed.expression() == feed.name()) forward(feed.expression());
      }
    }
  }

  void CreateInputsForFreeNames() {
    for (const auto& [formula, owner] : unresolved_) {
      for (const auto& [name, offset] : formula->syntax.names) {
        if (IsDotted(name) || names_.FindOwn(name).kind != Reference::Kind::kInvalid) continue;
        AddPort({.name = name, .place = formula->At(offset), .declared = false});
      }
    }
    // An expression that did not parse would have had free names too.
    plan_.incomplete |= faulty_expression_;
  }

  // Those that appear as size(input).
  void NoteWholeInputs(const Formula& formula) {
    const std::vector<expr::Term>& terms = formula.syntax.terms;
    for (std::size_t i = 1; formula.valid && i < terms.size(); ++i) {
      const expr::Term& call = terms[i];
      if (call.kind != expr::Term::Kind::kCall || call.count != 1 ||
          terms[i - 1].kind != expr::Term::Kind::kName ||
          formula.syntax.functions[call.symbol].name != "size" ||
          formula.callees[call.symbol].kind != Callee::Kind::kBuiltin)
        continue;
      const Reference read = formula.names[terms[i - 1].symbol];
      if (read.kind == Reference::Kind::kPort && read.child < 0)
        plan_.ports.list[read.number].is_whole = true;
    }
  }

  void HideVariables() {
    for (Port& port : plan_.ports.list)
      port.hidden = port.kind == Port::Kind::kVariable && component_.has_variables();
    for (const v1::VariableWire& wire : component_.variable_wires()) {
      const int port = wire.has_output_name() ? plan_.ports.Find(wire.output_name()) : -1;
      if (port >= 0)
        plan_.ports.list[port].hidden = plan_.ports.list[port].kind == Port::Kind::kVariable;
    }
    for (const std::string& name : component_.variables().names()) {
      const Reference port =
          names_.FindPort(name, In(""), Port::Kind::kVariable, "`variables` lists variables");
      if (port.kind == Reference::Kind::kPort) {
        plan_.ports.list[port.number].hidden = false;
      } else {
        for (Port& each : plan_.ports.list) each.hidden = false;
        return;
      }
    }
  }

  void Connect(const v1::DirectedWire& wire) {
    if (wire.source().empty() || wire.destinations().empty()) {
      Malformed(&wire, "a directed wire needs a source and a destination");
      if (wire.destinations().empty()) return;
    }
    Formula& source = formulas_.Name(wire.source());
    if (IsComputed(wire.source())) {
      Error(&wire.source(), "",
            Cat("a wire starts at a port, not at ", Quoted(wire.source()),
                "; give a number or an expression to a child under `with`"));
      source.valid = false;
    } else if (!wire.source().empty()) {
      names_.Resolve(source, In(""));
    }
    const Reference from = source.names[0];
    if (from.kind == Reference::Kind::kPort && from.child >= 0 &&
        names_.PortOf(from).kind == Port::Kind::kInput) {
      Error(&wire.source(), "",
            Cat(Quoted(wire.source()),
                " is an input, but a wire from a child starts at an output or a variable; is the "
                "wire the wrong way round?"));
      names_.PortOf(from).feed_in_doubt = true;
      source.valid = false;
    }
    for (const std::string& destination : wire.destinations()) {
      Count(source);
      if (IsDotted(destination)) {
        Feed(names_.FindChildPort(destination, {&destination, destination}, In(""),
                                  Port::Kind::kInput, "a wire into a child ends at an input"),
             source, Origin::kWire, &destination);
        continue;
      }
      const Reference own =
          names_.FindPort(destination, In(""), Port::Kind::kOutput,
                          "a directed wire ends at an output or at a child's input");
      if (own.kind != Reference::Kind::kPort) continue;
      Port& output = plan_.ports.list[own.number];
      if (output.is_unknown || output.is_move) {
        Error(&destination, destination,
              output.is_move ? "this is a move, which only the controller chooses"
                             : "this is an unknown, which only equations determine");
        continue;
      }
      if (output.formula != nullptr) {
        Error(&destination, destination,
              Cat("this output is fed twice: by ", FeedText(*output.formula, output.origin),
                  " and by ", FeedText(source, Origin::kWire)));
        continue;
      }
      output.formula = &source;
      output.origin = Origin::kWire;
    }
  }

  static std::string FeedText(const Formula& formula, Origin origin) {
    if (origin == Origin::kWire) return Cat("a wire from ", Quoted(formula.place.text));
    return Cat(origin == Origin::kWith ? "`with` or `forward`" : "its expression",
               formula.place.text.empty() ? "" : Cat(" (", Quoted(formula.place.text), ")"));
  }

  // Wires come first, then `forward`, then `with`.
  void Feed(Reference input, const Formula& formula, Origin origin, const void* anchor) {
    if (input.kind != Reference::Kind::kPort) return;
    ChildPlan& child = plan_.children[input.child];
    const auto [first, added] =
        feeds_.emplace(ChildPort(input.child, input.number), child.feeds.size());
    if (added) return child.feeds.push_back({input.number, &formula, origin});
    const ChildPlan::Feed& earlier = child.feeds[first->second];
    const std::string name = JoinPath(child.name, names_.PortOf(input).name);
    if (formula.plain && !earlier.formula->plain) {
      diagnostics_.Warning({anchor}, In(name).path(),
                           Cat("this number is never used, since the input is fed by ",
                               FeedText(*earlier.formula, earlier.origin)));
    } else {
      Error(anchor, name,
            Cat("this input is fed twice: by ", FeedText(*earlier.formula, earlier.origin),
                " and by ", FeedText(formula, origin), "; to add them, write their sum in `with`"));
    }
  }

  void Join(const v1::VariableWire& wire) {
    if (wire.child_ports().empty() || ResultOf(wire).empty()) {
      return Malformed(&wire,
                       "a variable wire needs child_ports, and a parent_port or an output_name");
    }
    if (IsDotted(ResultOf(wire))) {
      return Error(&ResultOf(wire), "",
                   Cat("a variable wire ends at a name of this component, not at ",
                       Quoted(ResultOf(wire)), "; write [[a.x, b.x], x]"));
    }
    const Reference result = names_.FindPort(ResultOf(wire), In(""), Port::Kind::kVariable,
                                             "a variable wire ends at a variable");
    for (const std::string& path : wire.child_ports()) {
      const Reference port =
          names_.FindChildPort(path, {&path, path}, In(""), Port::Kind::kVariable,
                               "a variable wire joins children's variables");
      if (port.kind != Reference::Kind::kPort || result.kind != Reference::Kind::kPort) continue;
      const auto [first, added] = joins_.emplace(ChildPort(port.child, port.number), result.number);
      if (added) {
        plan_.children[port.child].joins.push_back({port.number, result.number, {&path}});
      } else {
        Error(
            &path, path,
            Cat("this variable is already wired to ", Quoted(plan_.ports.list[first->second].name),
                ", and can be in only one variable wire"));
      }
    }
  }

  void FeedChild(int number) {
    ChildPlan& child = plan_.children[number];
    const v1::Component& component = *child.component;
    const std::string path = JoinPath(plan_.path, child.name);
    CheckDistinct(component.with(), JoinPath(child.name, "with"));
    if (!component.replicate().empty()) {
      Formula& formula = formulas_.Make(component.replicate(), {path, ""});
      names_.Resolve(formula, {path, ""});
      Count(formula);
      child.replicate = &formula;
    }
    const auto feed = [&](const std::string& name, Formula& formula) {
      const Reference input =
          names_.FindChildPort(number, name, {&name, name}, {path, ""}, Port::Kind::kInput,
                               "`with` and `forward` feed inputs");
      // The input that a faulty `forward` created is no second fault.
      const int created = input.kind == Reference::Kind::kInvalid ? plan_.ports.Find(name) : -1;
      if (created >= 0) plan_.ports.list[created].feed_in_doubt = true;
      names_.Resolve(formula, {path, name}, child.replicate == nullptr ? -1 : number);
      Count(formula);
      Feed(input, formula, Origin::kWith, &name);
    };
    for (const std::string& name : component.forward()) feed(name, formulas_.Name(name));
    for (const v1::Definition& each : component.with())
      feed(each.name(), formulas_.Make(each, {path, each.name()}));
    if (component.use().empty() || child.plan == nullptr) return;
    CheckDistinct(component.initial(), JoinPath(child.name, "initial"));
    for (const v1::Definition& start : component.initial()) {
      Formula& formula =
          FormulaMaker(plans_, *child.plan->module, diagnostics_).Make(start, {path, start.name()});
      NameFinder(*child.plan, diagnostics_).Resolve(formula, {path, start.name()});
      Count(formula);
      child.starts.push_back({&start.name(), &formula});
    }
  }

  void ParseEvent(const v1::Event& event) {
    EventPlan& plan =
        plan_.events.emplace_back(EventPlan{.periodic = event.has_every(), .stop = event.stop()});
    if (event.trigger_case() == v1::Event::TRIGGER_NOT_SET) {
      Malformed(&event, "an event needs `when` or `every`");
    } else {
      plan.trigger =
          Own(formulas_.Make(plan.periodic ? event.every() : event.when(), In("events")), "events");
    }
    if (event.set().empty() && !event.stop())
      Malformed(&event, "an event needs `set`, or `stop: true`");
    for (const v1::Definition& each : event.set()) {
      plan.set.push_back({.formula = Own(formulas_.Make(each, In("events")), "events")});
    }
    for (const v1::Definition& each : event.scale()) {
      plan.scale.push_back({.formula = Own(formulas_.Make(each, In("events")), "events")});
    }
    if (!event.delay().empty())
      plan.delay = Own(formulas_.Make(event.delay(), In("events")), "events");
    if (!event.priority().empty())
      plan.priority = Own(formulas_.Make(event.priority(), In("events")), "events");
    if (event.has_every() && (IsQueued(event) || event.at_start())) {
      Error(&event, "",
            "an event with `every` has only `set` and `stop`; its other keys need `when`");
    }
    if (!v1::EventValues_IsValid(event.values()))
      Error(&event, "", "values must be at_trigger or at_firing");
  }

  // Each scales what its event sets.
  void ResolveScales(const v1::Event& event, EventPlan& plan) {
    if (plan.scale.empty()) return;
    CheckDistinct(event.scale(), "events");
    NameNumbers sets;
    for (int j = 0; j < event.set_size(); ++j) sets[event.set(j).name()] = j;
    for (int j = 0; j < event.scale_size(); ++j) {
      const std::string& name = event.scale(j).name();
      if (const auto set = sets.find(name); set != sets.end()) {
        plan.scale[j].variable = plan.set[set->second].variable;
      } else {
        Error(&name, "events",
              Cat("this event does not set ", Quoted(name), ", so cannot scale it"));
      }
    }
  }

  void ResolveEvents() {
    static constexpr std::string_view kRole =
        "an event sets variables; give it a rate, such as 0, under odes";
    for (int i = 0; i < component_.events_size(); ++i) {
      CheckDistinct(component_.events(i).set(), "events");
      for (int j = 0; j < component_.events(i).set_size(); ++j) {
        const std::string& name = component_.events(i).set(j).name();

        Reference& variable = plan_.events[i].set[j].variable;
        variable = IsDotted(name)
                       ? names_.FindChildPort(name, {&name, name}, In("events"),
                                              Port::Kind::kVariable, kRole)
                       : names_.FindPort(name, In("events"), Port::Kind::kVariable, kRole);
        const int port = variable.kind == Reference::Kind::kInvalid ? plan_.ports.Find(name) : -1;
        if (port >= 0) plan_.ports.list[port].feed_in_doubt = true;
      }
      ResolveScales(component_.events(i), plan_.events[i]);
    }
  }

  // Null if there is none. A model's root also labels its parameters.
  const Port* Labelled(const std::string& name) {
    const Ports& parameters = plan_.module->parameters;
    const int parameter = parameters.Find(name);
    if (parameter >= 0 && &component_ == &plan_.module->model->root() && plan_.ports.Find(name) < 0)
      return &parameters.list[parameter];
    const Reference port = names_.FindPort(name, In(""), std::nullopt, "");
    return port.kind == Reference::Kind::kPort ? &plan_.ports.list[port.number] : nullptr;
  }

  void Label() {
    for (const v1::PortLabel& label : component_.ports()) {
      const Port* port = Labelled(label.name());
      if (port == nullptr) continue;
      // A root that is planned twice meets its parameters twice.
      const v1::PortLabel* earlier = std::exchange(port->label, &label);
      if (earlier != nullptr && earlier != &label) {
        Error(&label.name(), label.name(), "this port has two labels");
      }
      const auto& range = label.range();
      if (!range.empty() && !(range.size() == 2 && range[0] <= range[1] &&
                              std::isfinite(range[0]) && std::isfinite(range[1]))) {
        Error(&label.name(), label.name(), "a range is two finite numbers, the lower first");
      }
    }
  }

  void CheckOutputsAreFed() {
    for (const Port& port : plan_.ports.list) {
      if (port.kind != Port::Kind::kOutput || port.is_unknown || port.is_move ||
          port.formula != nullptr || plan_.incomplete)
        continue;
      diagnostics_.Error(port.place, In(port.name).path(),
                         "this output has no expression, and no directed wire feeds it");
    }
  }

  Plan& plan_;
  const v1::Component& component_;
  Plans& plans_;
  Diagnostics& diagnostics_;
  FormulaMaker formulas_;
  NameFinder names_;
  std::vector<std::pair<Formula*, std::string_view>> unresolved_;
  bool faulty_expression_ = false;
  absl::flat_hash_map<ChildPort, std::size_t> feeds_;  // Into the child's feeds.
  absl::flat_hash_map<ChildPort, int> joins_;
};

}  // namespace

void PlanWiring(Plan& plan, Plans& plans, Diagnostics& diagnostics) {
  WiringPlanner(plan, plans, diagnostics).Run();
}

}  // namespace malkus::language
