// Reads the JSON of psymple's to_data(). What psymple means differently is translated here, so
// that the result is an ordinary Model: E becomes exp(1), oo 1e300, ^ between conditions becomes
// !=, and an output that shares its name with another port is dropped or renamed.

#include <algorithm>

#include "server/expr/print.h"
#include "server/model/reader.h"

namespace malkus::model {
namespace {

using NameSet = absl::flat_hash_set<std::string>;

bool GivesCondition(const expr::Syntax& syntax, const expr::Term& term) {
  using Kind = expr::Term::Kind;
  if (term.kind != Kind::kCall) {
    return term.kind == Kind::kTruth || term.kind == Kind::kNot || term.kind >= Kind::kLess;
  }
  const std::string& name = syntax.functions[term.symbol].name;
  return name == "Eq" || name == "Ne" || name == "ITE";
}

// Text that does not parse is left for the check of the message to report.
void TranslateSympy(std::string& text, const runtime::Limits& limits) {
  static constexpr std::string_view kSigns[] = {"E", "oo", "^", "re(", "im("};
  if (std::ranges::none_of(kSigns, [&](auto sign) { return text.find(sign) != text.npos; })) return;
  auto parsed =
      expr::Parse(text, static_cast<int>(limits.expression_depth), limits.expression_nodes);
  auto* syntax = std::get_if<expr::Syntax>(&parsed);
  if (syntax == nullptr) return;
  bool changed = false;
  std::vector<bool> conditions;
  for (expr::Term& term : syntax->terms) {
    if (term.kind == expr::Term::Kind::kPower && text[term.offset] == '^' && conditions.back() &&
        conditions[conditions.size() - 2]) {
      term.kind = expr::Term::Kind::kNotEqual;
      changed = true;
    }
    conditions.resize(conditions.size() - term.count);
    conditions.push_back(GivesCondition(*syntax, term));
  }
  for (expr::Symbol& symbol : syntax->names) {
    if (symbol.name != "E" && symbol.name != "oo") continue;
    // The solver cannot follow a switch at infinity, and no state comes near this.
    symbol.name = symbol.name == "E" ? "exp(1)" : "1e300";
    changed = true;
  }
  // SymPy takes symbols for complex, and turns Abs(exp(x)) into exp(re(x)). Here re(x) is x,
  // and im(x) is x*0.
  std::vector<expr::Term> terms;
  for (const expr::Term& term : syntax->terms) {
    terms.push_back(term);
    if (term.kind != expr::Term::Kind::kCall || syntax->functions[term.symbol].name != "im")
      continue;
    terms.push_back({.number = 0});
    terms.push_back({.kind = expr::Term::Kind::kMultiply, .count = 2});
  }
  syntax->terms = std::move(terms);
  for (expr::Symbol& function : syntax->functions) {
    if (function.name != "re" && function.name != "im") continue;
    function.name.clear();
    changed = true;
  }
  if (changed) text = expr::ToText(*syntax);
}

class PsympleReader : Reader {
 public:
  explicit PsympleReader(Diagnostics& diagnostics) : Reader(diagnostics) {}

  void Model(Node root, v1::Model& model) {
    Mark(&model, root);
    Object(root, *model.mutable_root(), /*is_root=*/true);
    model.set_name(model.root().name());
    model.mutable_root()->clear_name();
    model.set_time("T");
  }

 private:
  // What the parent's directed wires must call each output that was renamed.
  using Renamed = absl::flat_hash_map<std::string, std::string>;

  Renamed Object(Node node, v1::Component& component, bool is_root) {
    Mark(&component, node);
    std::optional<Node> kind;
    std::optional<Node> data;
    for (const auto& [key, value] : Fields(node, "a psymple object", {"metadata", "object_data"})) {
      if (key == "object_data") data = value;
      if (key != "metadata") continue;
      const std::optional<Node> name = value.Find("name");
      if (name && !name->is_null()) Text(*name, "name", component.mutable_name());
      kind = value.Find("type");
    }
    const Within in_object(*this, is_root ? "" : component.name(), &component);
    if (!data || !kind) {
      Error(node, R"(a psymple object has "object_data", and "metadata" with a "type")");
      return {};
    }
    const std::string_view type = kind->text();
    if (type != "fpo" && type != "vpo" && type != "cpo") {
      Expected(*kind, "the type", "fpo, vpo or cpo");
      return {};
    }
    Renamed sources;
    std::vector<Node> variable_ports;
    for (const auto& [key, value] : Fields(
             *data, "object_data",
             {"input_ports", "output_ports", "variable_ports", "assignments", "children",
              "directed_wires", "variable_wires", "create_input_ports", "create_output_ports"})) {
      if (key.starts_with("create_")) continue;
      for (const Node& item : Items(value, key, "a list")) {
        if (!Admit(item)) return {};
        if (key == "input_ports") Port(item, *component.add_inputs(), component);
        if (key == "output_ports" && type == "cpo") Port(item, *component.add_outputs(), component);
        if (key == "variable_ports") variable_ports.push_back(item);
        if (key == "assignments")
          Assignment(item, type == "vpo" ? *component.add_odes() : *component.add_outputs());
        if (key == "directed_wires") DirectedWire(item, *component.add_directed_wires());
        if (key == "variable_wires")
          VariableWire(item, *component.add_variable_wires(), /*parent_port_wins=*/true);
        if (key != "children") continue;
        v1::Component& child = *component.add_children();
        for (const auto& [from, to] : Object(item, child, /*is_root=*/false)) {
          sources[JoinPath(child.name(), from)] = JoinPath(child.name(), to);
        }
      }
    }
    for (v1::DirectedWire& wire : *component.mutable_directed_wires()) {
      if (const auto found = sources.find(wire.source()); found != sources.end())
        wire.set_source(found->second);
    }
    if (type == "vpo" && !variable_ports.empty()) Expose(variable_ports, component);
    ExposeWhatWiresRead(component);
    if (type == "cpo") DropUnwiredOutputs(component);
    Renamed renamed = SeparateOutputs(component);
    if (type == "cpo") LabelJoinedVariables(variable_ports, component);
    KeepOneLabelForEachPort(component);
    return renamed;
  }

  // A name, [name, default, description], or a mapping of those.
  void Port(Node node, v1::Definition& port, v1::Component& component) {
    static constexpr std::string_view kKeys[] = {"name", "default_value", "description"};
    Mark(&port, node);
    Mark(port.mutable_name(), node);
    std::string description;
    for (const auto& [key, value] : Parts(node, "a port", kKeys)) {
      if (key == "name") Name(value, port);
      if (key == "default_value") Expression(value, port);
      if (key == "description" && value.is_scalar()) description = value.text();
    }
    if (description.empty()) return;
    v1::PortLabel& label = *component.add_ports();
    label.set_name(port.name());
    Mark(&label.name(), node);
    label.set_description(description);
  }

  void Assignment(Node node, v1::Definition& definition) {
    static constexpr std::string_view kKeys[] = {"variable", "expression", "parameter"};
    Mark(definition.mutable_name(), node);
    for (const auto& [key, value] : Parts(node, "an assignment", kKeys)) {
      if (key == "expression") {
        Expression(value, definition);
      } else {
        Name(value, definition);
      }
    }
    Mark(&definition, node);
  }

  std::vector<std::pair<std::string_view, Node>> Parts(Node node, std::string_view what,
                                                       std::span<const std::string_view> keys) {
    if (node.is_mapping()) return Fields(node, what, keys);
    std::vector<std::pair<std::string_view, Node>> parts;
    for (const Node& item : Items(node, what, "")) {
      if (parts.size() < keys.size()) parts.emplace_back(keys[parts.size()], item);
    }
    return parts;
  }

  void Name(Node node, v1::Definition& definition) {
    Text(node, "a name", definition.mutable_name());
    if (definition.name() != "E") return;
    diagnostics_.WarningAt(node.position(), JoinPath(path_, "E"),
                           "psymple reads E in an expression as Euler's number, not as this port");
  }

  void Expression(Node node, v1::Definition& definition) {
    Value(node, definition);
    if (definition.has_expression())
      TranslateSympy(*definition.mutable_expression(), diagnostics_.limits());
  }

  void Expose(std::span<const Node> ports, v1::Component& component) {
    NameSet variables;
    for (const v1::Definition& ode : component.odes()) variables.insert(ode.name());
    for (const Node& node : ports) {
      // A port with no assignment is a variable whose own rate is 0.
      v1::Definition& port = *component.add_odes();
      Port(node, port, component);
      component.mutable_variables()->add_names(port.name());
      Mark(&*component.variables().names().rbegin(), node);
      port.set_number(0);
      if (!variables.insert(port.name()).second) component.mutable_odes()->RemoveLast();
    }
  }

  // A variable is an output too, so a directed wire may read one that is no variable port.
  static void ExposeWhatWiresRead(v1::Component& component) {
    NameSet sources;
    for (const v1::DirectedWire& wire : component.directed_wires()) sources.insert(wire.source());
    for (v1::Component& child : *component.mutable_children()) {
      if (!child.has_variables()) continue;
      const NameSet exposed(child.variables().names().begin(), child.variables().names().end());
      for (const v1::Definition& ode : child.odes()) {
        if (!exposed.contains(ode.name()) && sources.contains(JoinPath(child.name(), ode.name()))) {
          child.mutable_variables()->add_names(ode.name());
        }
      }
    }
  }

  // An output that only passes on the variable of its own name is dropped. Any other that shares a
  // name gets "_output" after it.
  static Renamed SeparateOutputs(v1::Component& component) {
    NameSet taken;
    absl::flat_hash_map<std::string, std::string> joined_to;
    for (const v1::Definition& input : component.inputs()) taken.insert(input.name());
    for (const v1::VariableWire& wire : component.variable_wires()) {
      const std::string& name = wire.has_parent_port() ? wire.parent_port() : wire.output_name();
      taken.insert(name);
      if (!wire.has_parent_port()) continue;
      for (const std::string& port : wire.child_ports()) joined_to[port] = name;
    }
    Renamed renamed;
    NameSet dropped;
    for (v1::DirectedWire& wire : *component.mutable_directed_wires()) {
      const auto variable = joined_to.find(wire.source());
      for (std::string& destination : *wire.mutable_destinations()) {
        if (variable != joined_to.end() && destination == variable->second) {
          dropped.insert(destination);
        } else if (taken.contains(destination)) {
          destination += "_output";
        }
      }
      RemoveIf(*wire.mutable_destinations(),
               [&](const std::string& name) { return dropped.contains(name); });
    }
    if (!dropped.empty()) {
      RemoveIf(*component.mutable_directed_wires(),
               [](const auto& wire) { return wire.destinations().empty(); });
      RemoveIf(*component.mutable_outputs(),
               [&](const auto& port) { return dropped.contains(port.name()); });
    }
    for (v1::Definition& output : *component.mutable_outputs()) {
      if (!taken.contains(output.name())) continue;
      renamed[output.name()] = output.name() + "_output";
      *output.mutable_name() += "_output";
    }
    return renamed;
  }

  static void DropUnwiredOutputs(v1::Component& component) {
    NameSet fed;
    for (const v1::DirectedWire& wire : component.directed_wires())
      fed.insert(wire.destinations().begin(), wire.destinations().end());
    RemoveIf(*component.mutable_outputs(),
             [&](const auto& port) { return !fed.contains(port.name()); });
  }

  // A composite's variables are declared by its wires, so only their descriptions are needed.
  void LabelJoinedVariables(std::span<const Node> ports, v1::Component& component) {
    for (const Node& node : ports) {
      Port(node, *component.add_odes(), component);
      component.mutable_odes()->RemoveLast();
    }
  }

  static void KeepOneLabelForEachPort(v1::Component& component) {
    NameSet unlabelled;
    for (const auto* ports : {&component.inputs(), &component.outputs(), &component.odes()}) {
      for (const v1::Definition& port : *ports) unlabelled.insert(port.name());
    }
    for (const v1::VariableWire& wire : component.variable_wires())
      unlabelled.insert(wire.parent_port());
    RemoveIf(*component.mutable_ports(),
             [&](const auto& label) { return unlabelled.erase(label.name()) == 0; });
  }

  // The elements that stay keep their addresses, and so their marks.
  template <typename Element, typename Predicate>
  static void RemoveIf(google::protobuf::RepeatedPtrField<Element>& field,
                       const Predicate& remove) {
    int kept = 0;
    for (int i = 0; i < field.size(); ++i) {
      if (!remove(field[i])) field.SwapElements(kept++, i);
    }
    while (field.size() > kept) field.RemoveLast();
  }
};

}  // namespace

void ReadPsympleModel(Node root, v1::Model& model, Diagnostics& diagnostics) {
  PsympleReader(diagnostics).Model(root, model);
}

}  // namespace malkus::model
