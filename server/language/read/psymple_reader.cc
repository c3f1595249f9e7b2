// Reads the JSON of psymple's to_data() into an ordinary Model. An output that shares its name with
// another port is dropped or renamed here, and psymple_names.h does the same for expressions.

#include <algorithm>

#include "server/engine/expr/syntax/syntax.h"
#include "server/language/read/psymple_names.h"
#include "server/language/read/reader.h"
#include "server/language/read/sympy.h"

namespace malkus::language {
namespace {

class PsympleReader : Reader {
 public:
  explicit PsympleReader(Diagnostics& diagnostics) : Reader(diagnostics) {}

  // The top level is a ported object, or has one. The lists are the arguments of psymple's System.
  void Model(Node root, v1::Model& model, const RunNames& run) {
    Mark(&model, root);
    const auto fields = Fields(
        root, "a psymple file",
        {"metadata", "object_data", "ported_object", "system_parameters", "utility_functions"});
    v1::Component& component = *model.mutable_root();
    Object(root.Find("ported_object").value_or(root), component, /*is_root=*/true);
    model.set_name(component.name());
    component.clear_name();
    model.set_time("T");
    NameSet defined;
    const int own_inputs = component.inputs_size();
    for (const auto& [key, list] : fields) {
      if (key != "system_parameters" && key != "utility_functions") continue;
      for (const Node& item : Items(list, key, "a list")) {
        if (!Admit(item)) return;
        if (key == "utility_functions") {
          UtilityFunction(item, *model.add_functions());
        } else {
          defined.insert(SystemParameter(item, *component.add_inputs()));
        }
      }
    }
    int number = 0;
    RemoveIf(*component.mutable_inputs(), [&](const v1::Definition& input) {
      return number++ < own_inputs && defined.contains(input.name());
    });
    BindPsympleNames(model, defined, run, diagnostics_);
  }

 private:
  static constexpr std::string_view kDefinitionKeys[] = {"name", "function", "signature"};

  const std::string& SystemParameter(Node node, v1::Definition& input) {
    for (const auto& [key, value] : Parts(node, "a system parameter", kDefinitionKeys)) {
      if (key == "name") Text(value, "a name", input.mutable_name());
      if (key == "function") Value(value, input);
    }
    return input.name();
  }

  void UtilityFunction(Node node, v1::Function& function) {
    for (const auto& [key, value] : Parts(node, "a utility function", kDefinitionKeys)) {
      if (key == "name") Text(value, "a name", function.mutable_name());
      if (key == "function") Text(value, "a function", function.mutable_expression());
      if (key == "signature") Texts(value, key, function.mutable_arguments());
    }
    auto parsed = expr::Parse(function.expression());
    auto* syntax = std::get_if<expr::Syntax>(&parsed);
    bool changed = false;
    if (!function.arguments().empty() || syntax == nullptr ||
        TranslateSympy(function.expression(), *syntax, changed)) {
      return;
    }
    for (const auto& [name, offset] : syntax->names) {
      if (expr::IsName(name)) function.add_arguments(name);
    }
    if (function.arguments_size() > 1)
      Error(node, "without a signature, psymple takes the arguments in no fixed order; give one");
  }

  // What the parent's directed wires must call each output that was renamed.
  using Renamed = absl::flat_hash_map<std::string, std::string>;

  Renamed Object(Node node, v1::Component& component, bool is_root) {
    Mark(&component, node);
    if (!is_root) Fields(node, "a psymple object", {"metadata", "object_data"});
    const std::optional<Node> data = node.Find("object_data");
    const std::optional<Node> metadata = node.Find("metadata");
    const std::optional<Node> kind = metadata ? metadata->Find("type") : std::nullopt;
    if (const auto name = metadata ? metadata->Find("name") : std::nullopt;
        name && !name->is_null())
      Text(*name, "name", component.mutable_name());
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
      if (key == "name") Text(value, "a name", port.mutable_name());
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
        Text(value, "a name", definition.mutable_name());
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

  void Expression(Node node, v1::Definition& definition) {
    // Value() takes Python's JSON for minus infinity to be a number.
    if (node.text() == "-Infinity") return definition.set_expression("-oo");
    Value(node, definition);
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

void ReadPsympleModel(Node root, v1::Model& model, const RunNames& run, Diagnostics& diagnostics) {
  PsympleReader(diagnostics).Model(root, model, run);
}

}  // namespace malkus::language
