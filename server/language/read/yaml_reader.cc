// Reads the format of docs/model-format.md. Only its shape is checked here: what the names and
// expressions mean is checked on the message, whichever way that came.
//
// A key fills the field of its name in model.proto, and the field's type says how it is written.
// So most new keys need only their field, and a word or a row in the two tables here.

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "server/engine/expr/check.h"
#include "server/language/format.h"
#include "server/language/read/reader.h"

namespace malkus::language {
namespace {

// The keys of a child only, then of any component, then of the top level only.
constexpr auto kYamlKeys = std::to_array<std::string_view>(
    {"use",       "with",      "forward",        "replicate",      "inputs",
     "outputs",   "odes",      "initial",        "children",       "description",
     "variables", "ports",     "directed_wires", "variable_wires", "events",
     "unknowns",  "equations", "clock",          "updates",        "mpc",
     "format",    "name",      "submodels",      "imports",        "parameters",
     "functions", "tables",    "time",           "simulation",     "picture"});
constexpr auto kFirstOfAny = std::ranges::find(kYamlKeys, "inputs");
constexpr auto kFirstOfTop = std::ranges::find(kYamlKeys, "format");
constexpr std::span kModelKeys(kFirstOfAny, kYamlKeys.end());

// How the messages under a key are written.
struct Form {
  std::string_view key;
  std::string_view noun;     // What errors call one of them.
  std::string_view entries;  // For those that have names, what the key maps.
  // Nothing else refers to them, so a fault in one hides no name.
  bool harmless = false;
  std::span<const std::string_view> keys;  // If empty, those of all their fields.
};
constexpr auto kForms = std::to_array<Form>({
    {"children", "a component", "names to components", false, {kYamlKeys.begin(), kFirstOfTop}},
    {"submodels", "a submodel", "names to components", false, {kFirstOfAny, kFirstOfTop}},
    {"tables", "a table", "names to {x, y}"},
    {"ports", "a port's label", "names to {description, unit, range}", true},
    {"events", "an event"},
    {"clock", "a clock"},
    {"mpc", "a predictive controller"},
    {"directed_wires"},
    {"variable_wires"},
    {"simulation", "simulation", "", true},
    {"picture", "a picture", "", true},
    {"ring", "a ring", "", true},
});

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
      if (key == "imports") {
        Imports(value, model);
      } else if (key == "functions") {
        Functions(value, model);
      } else if (std::find(kFirstOfTop, kYamlKeys.end(), key) == kYamlKeys.end()) {
        const Within in_root(*this, "", &model.root());
        Key(key, value, *model.mutable_root());
      } else if (key != "format") {
        Key(key, value, model);
      }
      if (key == "simulation") CheckRanges(value, model.simulation());
    }
  }

 private:
  template <typename Type>
  static bool Holds(const FieldDescriptor& field) {
    return field.message_type() == Type::descriptor();
  }
  template <typename Type = Message>
  static Type& Add(Message& message, const FieldDescriptor& field) {
    return static_cast<Type&>(Extend(message, field));
  }
  static const FieldDescriptor& FieldOf(const Message& message, std::string_view key) {
    return *message.GetDescriptor()->FindFieldByName(std::string(key));
  }

  void Key(std::string_view key, Node value, Message& message) {
    const FieldDescriptor& field = FieldOf(message, key);
    if (field.enum_type() != nullptr) return Word(value, message, field);
    if (value.is_null() && field.type() != FieldDescriptor::TYPE_BOOL) return;
    if (key == "replicate" && value.text().empty())
      return Expected(value, key, "a number or an expression");
    if (field.message_type() == nullptr) {
      return field.is_repeated() ? List(value, message, field) : Scalar(value, key, message, field);
    }
    if (Holds<v1::Names>(field))
      return Texts(value, key, Add<v1::Names>(message, field).mutable_names());
    if (Holds<v1::Clock>(field) && value.is_scalar())
      return Text(value, key, Add<v1::Clock>(message, field).mutable_period());
    if (Holds<v1::Definition>(field)) return Definitions(value, message, field);
    if (Holds<v1::Numbers>(field)) return Rows(value, message, field);
    const Form* form = std::ranges::find(kForms, key, &Form::key);
    MALKUS_CHECK(form != kForms.end());
    std::optional<Within> harmless;
    if (form->harmless) harmless.emplace(static_cast<Reader&>(*this), "", nullptr);
    if (!field.is_repeated()) return Mapping(value, *form, Add(message, field));
    if (!form->entries.empty()) return Named(value, *form, message, field);
    if (!value.is_sequence()) return Expected(value, key, "a list, each item after a dash");
    for (const Node& item : value.items()) {
      if (!Admit(item)) return;
      if (Holds<v1::DirectedWire>(field)) {
        DirectedWire(item, Add<v1::DirectedWire>(message, field));
      } else if (Holds<v1::VariableWire>(field)) {
        VariableWire(item, Add<v1::VariableWire>(message, field));
      } else {
        Mapping(item, *form, Add(message, field));
      }
    }
  }

  void Mapping(Node node, const Form& form, Message& message) {
    if (form.entries.empty()) Mark(&message, node);
    std::vector<std::string_view> keys(form.keys.begin(), form.keys.end());
    const google::protobuf::Descriptor& type = *message.GetDescriptor();
    for (int i = 0; form.keys.empty() && i < type.field_count(); ++i) {
      if (type.field(i)->name() != "name") keys.push_back(type.field(i)->name());
    }
    for (const auto& [key, value] : Fields(node, form.noun, keys)) {
      if (const auto* choice = ChoiceMade(message, FieldOf(message, key))) {
        Error(value, Cat(form.noun, " has `", choice->field(0)->name(), "` or `",
                         choice->field(1)->name(), "`, not both"));
      } else {
        Key(key, value, message);
      }
    }
  }

  // A mapping of names to messages.
  void Named(Node node, const Form& form, Message& parent, const FieldDescriptor& field) {
    const bool is_component = Holds<v1::Component>(field);
    for (const auto& [name, body] : Entries(node, form.key, Cat("a mapping of ", form.entries))) {
      if (is_component && !Admit(name)) return;
      Message& message = Add(parent, field);
      SetString(name.text(), name, message, FieldOf(message, "name"));
      Mark(&message, name);
      const Within in_it(*this, form.harmless ? "" : name.text(), &message);
      if (is_component && body.is_scalar()) {
        Error(body, Cat("a component is a mapping; for an instance of a submodel, write {use: ",
                        body.text().substr(0, expr::SkipCharacters(body.text(), 40)), "}"));
      } else {
        Mapping(body, form, message);
      }
    }
  }

  // Of names or of numbers.
  void List(Node node, Message& message, const FieldDescriptor& field) {
    const bool of_names = field.type() == FieldDescriptor::TYPE_STRING;
    const std::string each = Cat(of_names ? "each item of " : "each of ", field.name());
    const bool of_equations = field.name() == "equations";
    const bool of_conditions = field.name() == "keep";
    for (const Node& item : Items(node, field.name(),
                                  of_equations    ? "a list of equations"
                                  : of_conditions ? "a list of inequalities"
                                  : of_names      ? "a list of names"
                                                  : "a list of numbers")) {
      of_names && !item.is_scalar() ? Expected(item, each,
                                               of_equations    ? "an equation, as in v = r*i"
                                               : of_conditions ? "an inequality, as in x < 1"
                                                               : "a name")
                                    : Scalar(item, each, message, field);
    }
  }

  void Rows(Node node, Message& message, const FieldDescriptor& field) {
    for (const Node& row : Items(node, field.name(), "a list of rows")) {
      if (!row.is_sequence())
        return Expected(row, "each row of " + field.name(), "a list of numbers");
      auto& numbers = Add<v1::Numbers>(message, field);
      for (const Node& item : row.items())
        Scalar(item, "each of " + field.name(), numbers, FieldOf(numbers, "values"));
    }
  }

  // INTERPOLATION_HOLD is written `hold`.
  void Word(Node node, Message& message, const FieldDescriptor& field) {
    const google::protobuf::EnumDescriptor& type = *field.enum_type();
    const std::size_t prefix = type.value(0)->name().rfind('_') + 1;
    std::string words;
    for (int i = 1; i < type.value_count(); ++i) {
      const std::string word = absl::AsciiStrToLower(type.value(i)->name().substr(prefix));
      if (word == node.text())
        return message.GetReflection()->SetEnum(&message, &field, type.value(i));
      words += Cat(i == 1 ? "" : " or ", word);
    }
    Expected(node, field.name(), words);
  }

  // A mapping of names to values. Ports may also be a list of names and of such mappings.
  void Definitions(Node node, Message& message, const FieldDescriptor& field) {
    const std::string& key = field.name();
    const bool is_list = node.is_sequence() && (key == "inputs" || key == "outputs" ||
                                                key == "unknowns" || key == "move");
    const std::string what = is_list ? "each item of " + key : key;
    for (const Node& item : is_list ? node.items() : std::vector{node}) {
      if (is_list && item.is_scalar()) {
        Text(item, key, Add<v1::Definition>(message, field).mutable_name());
        continue;
      }
      for (const auto& [name, value] : Entries(item, what, "a mapping of names to values")) {
        auto& definition = Add<v1::Definition>(message, field);
        Text(name, key, definition.mutable_name());
        Value(value, definition);
      }
    }
  }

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

  void CheckRanges(Node node, const v1::SimulationDefaults& run) {
    const Within harmless(*this, "", nullptr);
    const auto at = [node](std::string_view key) { return node.Find(key).value_or(node); };
    if (run.has_dt() && run.dt() <= 0) Expected(at("dt"), "dt", "above 0");
    if (run.has_rtol() && run.rtol() <= 0) Expected(at("rtol"), "rtol", "above 0");
    if (run.atol() < 0) Expected(at("atol"), "atol", "0 or more");
    if (run.has_t_start() && run.has_t_end() && run.t_end() < run.t_start())
      Error(at("t_end"), Cat("t_end (", run.t_end(), ") is before t_start (", run.t_start(), ")"));
  }

  const ImportFile& import_;
};

}  // namespace

void ReadYamlModel(Node root, v1::Model& model, const ImportFile& import,
                   Diagnostics& diagnostics) {
  YamlReader(import, diagnostics).Model(root, model);
}

}  // namespace malkus::language
