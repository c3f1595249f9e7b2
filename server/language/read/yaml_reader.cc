// Reads the format of docs/model-format.md. Only its shape is checked here: what the names and
// expressions mean is checked on the message, whichever way that came.

#include <algorithm>
#include <array>
#include <cmath>

#include "server/language/format.h"
#include "server/language/read/reader.h"

namespace malkus::language {
namespace {

// The keys of a child only, then of any component, then of the top level only.
constexpr auto kYamlKeys = std::to_array<std::string_view>(
    {"use",       "with",   "forward",        "replicate",      "inputs",
     "outputs",   "odes",   "initial",        "children",       "description",
     "variables", "ports",  "directed_wires", "variable_wires", "events",
     "format",    "name",   "submodels",      "imports",        "parameters",
     "functions", "tables", "time",           "simulation"});
constexpr std::span kChildKeys = std::span(kYamlKeys).first<15>();
constexpr std::span kSubmodelKeys = kChildKeys.subspan<4>();
constexpr std::span kModelKeys = std::span(kYamlKeys).subspan<4>();

class YamlReader : Reader {
 public:
  YamlReader(const ImportFile& import, Diagnostics& diagnostics)
      : Reader(diagnostics), import_(import) {}

  void Model(Node node, v1::Model& model) {
    Mark(&model, node);
    Mark(model.mutable_root(), node);
    const Within in_model(*this, "", &model);
    // A later version's keys would only be reported as unknown.
    if (const std::optional<Node> format = node.Find("format"); format && !Format(*format, model))
      return;
    for (const auto& [key, value] : Fields(node, "a model", kModelKeys)) {
      if (value.is_null()) continue;
      if (key == "name") {
        Text(value, key, model.mutable_name());
      } else if (key == "time") {
        Text(value, key, model.mutable_time());
      } else if (key == "parameters") {
        Definitions(value, key, model.mutable_parameters());
      } else if (key == "submodels") {
        Components(value, key, kSubmodelKeys, model.mutable_submodels());
      } else if (key == "imports") {
        Imports(value, model);
      } else if (key == "functions") {
        Functions(value, model);
      } else if (key == "tables") {
        Tables(value, model);
      } else if (key == "simulation") {
        Simulation(value, *model.mutable_simulation());
      } else if (key != "format") {
        const Within in_root(*this, "", &model.root());
        ComponentField(key, value, *model.mutable_root());
      }
    }
  }

 private:
  using DefinitionList = google::protobuf::RepeatedPtrField<v1::Definition>;

  bool Format(Node node, v1::Model& model) {
    const std::optional<double> format = Number(node, "format");
    if (!format) return false;
    if (*format < 1 || *format > 1e9 || *format != std::floor(*format)) {
      Expected(node, "format", "a version number, such as 1");
      return false;
    }
    if (*format > kFormat) {
      Error(node, NewerFormat(static_cast<std::uint32_t>(*format)));
      return false;
    }
    model.set_format(kFormat);
    return true;
  }

  void Definitions(Node node, std::string_view what, DefinitionList* definitions) {
    for (const auto& [name, value] : Entries(node, what, "a mapping of names to values")) {
      v1::Definition& definition = *definitions->Add();
      Text(name, what, definition.mutable_name());
      Value(value, definition);
    }
  }

  // A mapping, or a list of names and of mappings.
  void Ports(Node node, std::string_view what, DefinitionList* ports) {
    if (!node.is_sequence()) return Definitions(node, what, ports);
    for (const Node& item : node.items()) {
      if (item.is_scalar()) {
        Text(item, what, ports->Add()->mutable_name());
      } else {
        Definitions(item, Cat("each item of ", what), ports);
      }
    }
  }

  void Components(Node node, std::string_view what, std::span<const std::string_view> keys,
                  google::protobuf::RepeatedPtrField<v1::Component>* components) {
    for (const auto& [name, body] : Entries(node, what, "a mapping of names to components")) {
      if (!Admit(name)) return;
      v1::Component& component = *components->Add();
      Text(name, what, component.mutable_name());
      Mark(&component, name);
      const Within in_component(*this, name.text(), &component);
      if (body.is_scalar()) {
        Error(body, Cat("a component is a mapping; for an instance of a submodel, write {use: ",
                        body.text().substr(0, expr::SkipCharacters(body.text(), 40)), "}"));
        continue;
      }
      for (const auto& [key, value] :
           Fields(body, what == "children" ? "a component" : "a submodel", keys)) {
        ComponentField(key, value, component);
      }
    }
  }

  void ComponentField(std::string_view key, Node value, v1::Component& component) {
    if (value.is_null()) return;
    if (key == "description") return Text(value, key, component.mutable_description());
    if (key == "inputs") return Ports(value, key, component.mutable_inputs());
    if (key == "outputs") return Ports(value, key, component.mutable_outputs());
    if (key == "odes") return Definitions(value, key, component.mutable_odes());
    if (key == "initial") return Definitions(value, key, component.mutable_initial());
    if (key == "variables")
      return Texts(value, key, component.mutable_variables()->mutable_names());
    if (key == "ports") return Labels(value, component);
    if (key == "children") return Components(value, key, kChildKeys, component.mutable_children());
    if (key == "use") return Text(value, key, component.mutable_use());
    if (key == "with") return Definitions(value, key, component.mutable_with());
    if (key == "forward") return Texts(value, key, component.mutable_forward());
    if (key == "replicate") {
      if (value.text().empty()) return Expected(value, key, "a number or an expression");
      return Text(value, key, component.mutable_replicate());
    }
    if (!value.is_sequence()) return Expected(value, key, "a list, each item after a dash");
    for (const Node& item : value.items()) {
      if (!Admit(item)) return;
      if (key == "events") {
        Event(item, *component.add_events());
      } else if (key == "directed_wires") {
        DirectedWire(item, *component.add_directed_wires());
      } else {
        VariableWire(item, *component.add_variable_wires());
      }
    }
  }

  void Labels(Node node, v1::Component& component) {
    const Within harmless(*this, "", nullptr);
    for (const auto& [name, body] :
         Entries(node, "ports", "a mapping of names to {description, unit}")) {
      v1::PortLabel& label = *component.add_ports();
      Text(name, "ports", label.mutable_name());
      for (const auto& [key, value] : Fields(body, "a port's label", {"description", "unit"})) {
        if (!value.is_null())
          Text(value, key, key == "unit" ? label.mutable_unit() : label.mutable_description());
      }
    }
  }

  void Event(Node node, v1::Event& event) {
    Mark(&event, node);
    for (const auto& [key, value] : Fields(node, "an event", {"when", "every", "set", "stop"})) {
      if (key == "set") {
        Definitions(value, key, event.mutable_set());
      } else if (key == "stop") {
        event.set_stop(Flag(value, key));
      } else if (event.trigger_case() != v1::Event::TRIGGER_NOT_SET) {
        Error(value, "an event has `when` or `every`, not both");
      } else {
        Text(value, key, key == "when" ? event.mutable_when() : event.mutable_every());
      }
    }
  }

  void Imports(Node node, v1::Model& model) {
    for (const auto& [name, value] : Entries(node, "imports", "a mapping of names to files")) {
      if (!Admit(name)) return;
      v1::Import& import = *model.add_imports();
      Text(name, "imports", import.mutable_name());
      const Within in_import(*this, name.text(), import.mutable_model());
      if (value.is_scalar()) {
        import_(value, *import.mutable_model());
      } else if (value.is_mapping()) {
        Model(value, *import.mutable_model());
      } else {
        Expected(value.is_null() ? name : value, "an import", "the path of a model file");
      }
    }
  }

  void Functions(Node node, v1::Model& model) {
    for (const auto& [head, body] :
         Entries(node, "functions", "a mapping of name(a, b) to an expression")) {
      std::optional<v1::Function> parsed = ParseFunctionHead(head.text());
      if (!parsed) {
        Expected(head, "a function's key", "its name and arguments, as in f(a, b)");
        continue;
      }
      v1::Function& function = *model.add_functions() = *std::move(parsed);
      Mark(&function.name(), head);
      for (const std::string& argument : function.arguments()) Mark(&argument, head);
      Text(body, "a function's expression", function.mutable_expression());
    }
  }

  void Tables(Node node, v1::Model& model) {
    for (const auto& [name, body] : Entries(node, "tables", "a mapping of names to {x, y}")) {
      v1::Table& table = *model.add_tables();
      Text(name, "tables", table.mutable_name());
      const Within in_table(*this, name.text(), &table);
      for (const auto& [key, value] : Fields(body, "a table", {"x", "y", "interpolate"})) {
        if (key == "interpolate") {
          table.set_interpolate(value.text() == "hold" ? v1::INTERPOLATION_HOLD
                                                       : v1::INTERPOLATION_LINEAR);
          if (value.text() != "hold" && value.text() != "linear")
            Expected(value, key, "linear or hold");
          continue;
        }
        auto& numbers = key == "x" ? *table.mutable_x() : *table.mutable_y();
        for (const Node& item : Items(value, key, "a list of numbers")) {
          const std::optional<double> number = Number(item, Cat("each of ", key));
          if (!number) diagnostics_.MarkIncomplete(&table);
          numbers.Add(number.value_or(0));
        }
      }
    }
  }

  void Simulation(Node node, v1::SimulationDefaults& defaults) {
    const Within harmless(*this, "", nullptr);
    Mark(&defaults, node);
    for (const auto& [key, value] :
         Fields(node, "simulation",
                {"t_start", "t_end", "dt", "rtol", "atol", "record", "set", "init"})) {
      if (value.is_null()) continue;
      if (key == "record") {
        Texts(value, key, defaults.mutable_record());
      } else if (key == "set" || key == "init") {
        Definitions(value, key, key == "set" ? defaults.mutable_set() : defaults.mutable_init());
      } else if (const std::optional<double> number = Number(value, key)) {
        if ((key == "dt" || key == "rtol") && *number <= 0) Expected(value, key, "above 0");
        if (key == "atol" && *number < 0) Expected(value, key, "0 or more");
        const auto* field = v1::SimulationDefaults::descriptor()->FindFieldByName(std::string(key));
        v1::SimulationDefaults::GetReflection()->SetDouble(&defaults, field, *number);
      }
    }
    if (defaults.has_t_start() && defaults.has_t_end() && defaults.t_end() < defaults.t_start()) {
      Error(node.Find("t_end").value_or(node),
            Cat("t_end (", defaults.t_end(), ") is before t_start (", defaults.t_start(), ")"));
    }
  }

  const ImportFile& import_;
};

}  // namespace

void ReadYamlModel(Node root, v1::Model& model, const ImportFile& import,
                   Diagnostics& diagnostics) {
  YamlReader(import, diagnostics).Model(root, model);
}

}  // namespace malkus::language
