#include "malkus/model_builder.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace malkus::client {
namespace {

void AddAssignments(const ModelBuilder::Assignments& set, v1::Event& event) {
  for (const auto& [variable, value] : set) *event.add_set() = value.Named(variable);
}

void RenameUses(v1::Component& component, const std::string& from, const std::string& to) {
  if (component.use() == from || component.use().starts_with(from + "."))
    component.set_use(to + component.use().substr(from.size()));
  for (v1::Component& child : *component.mutable_children()) RenameUses(child, from, to);
}

std::string ShortestText(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

std::string InBrackets(const auto& items, const auto& text_of) {
  std::string list;
  for (const auto& item : items) list += (list.empty() ? "" : ", ") + text_of(item);
  return "[" + list + "]";
}

}  // namespace

Value Value::Matrix(const std::vector<std::vector<Value>>& rows) {
  return InBrackets(rows, [](const std::vector<Value>& row) {
    return InBrackets(row, [](const Value& element) { return element.Text(); });
  });
}

std::string Value::Text() const {
  if (definition_.has_array()) return InBrackets(definition_.array().values(), ShortestText);
  return definition_.has_number() ? ShortestText(definition_.number()) : definition_.expression();
}

v1::Definition Value::Named(const std::string& name) const {
  v1::Definition definition = definition_;
  definition.set_name(name);
  return definition;
}

ModelBuilder ModelBuilder::Use(const std::string& submodel) {
  ModelBuilder instance;
  instance.root().set_use(submodel);
  return instance;
}

ModelBuilder& ModelBuilder::Description(const std::string& text) {
  root().set_description(text);
  return *this;
}

ModelBuilder& ModelBuilder::Input(const std::string& name) {
  root().add_inputs()->set_name(name);
  return *this;
}

ModelBuilder& ModelBuilder::Input(const std::string& name, const Value& default_value) {
  *root().add_inputs() = default_value.Named(name);
  return *this;
}

ModelBuilder& ModelBuilder::Output(const std::string& name, const Value& value) {
  *root().add_outputs() = value.Named(name);
  return *this;
}

ModelBuilder& ModelBuilder::Ode(const std::string& variable, const Value& rate) {
  *root().add_odes() = rate.Named(variable);
  return *this;
}

ModelBuilder& ModelBuilder::Initial(const std::string& variable, const Value& value) {
  *root().add_initial() = value.Named(variable);
  return *this;
}

ModelBuilder& ModelBuilder::Unknown(const std::string& name) {
  root().add_unknowns()->set_name(name);
  return *this;
}

ModelBuilder& ModelBuilder::Unknown(const std::string& name, const Value& first_guess) {
  *root().add_unknowns() = first_guess.Named(name);
  return *this;
}

ModelBuilder& ModelBuilder::Equation(const std::string& equation) {
  root().add_equations(equation);
  return *this;
}

ModelBuilder& ModelBuilder::Clock(const Value& period) {
  root().mutable_clock()->set_period(period.Text());
  return *this;
}

ModelBuilder& ModelBuilder::Clock(const Value& period, const Value& offset) {
  root().mutable_clock()->set_offset(offset.Text());
  return Clock(period);
}

ModelBuilder& ModelBuilder::Update(const std::string& variable, const Value& next) {
  *root().add_updates() = next.Named(variable);
  return *this;
}

ModelBuilder& ModelBuilder::Variables(const std::vector<std::string>& names) {
  root().mutable_variables()->mutable_names()->Add(names.begin(), names.end());
  return *this;
}

ModelBuilder& ModelBuilder::Label(const std::string& port, const std::string& description,
                                  const std::string& unit) {
  v1::PortLabel& label = *root().add_ports();
  label.set_name(port);
  label.set_description(description);
  label.set_unit(unit);
  return *this;
}

ModelBuilder& ModelBuilder::When(const std::string& condition, const Assignments& set) {
  return When(condition, set, {});
}

ModelBuilder& ModelBuilder::When(const std::string& condition, const Assignments& set,
                                 const v1::Event& rest) {
  v1::Event& event = *root().add_events() = rest;
  event.set_when(condition);
  AddAssignments(set, event);
  return *this;
}

ModelBuilder& ModelBuilder::Every(const std::string& period, const Assignments& set) {
  v1::Event& event = *root().add_events();
  event.set_every(period);
  AddAssignments(set, event);
  return *this;
}

ModelBuilder& ModelBuilder::StopWhen(const std::string& condition) {
  v1::Event& event = *root().add_events();
  event.set_when(condition);
  event.set_stop(true);
  return *this;
}

ModelBuilder& ModelBuilder::Child(const std::string& name, const ModelBuilder& part) {
  v1::Component child;
  if (part.HasOwnScope()) {
    v1::Model imported = part.model_;
    child.mutable_with()->Swap(imported.mutable_root()->mutable_with());
    child.mutable_forward()->Swap(imported.mutable_root()->mutable_forward());
    child.mutable_replicate()->swap(*imported.mutable_root()->mutable_replicate());
    child.set_use(Import(name + "_model", std::move(imported)));
  } else {
    child = part.model_.root();
    AdoptImports(part, name, child);
  }
  child.set_name(name);
  *root().add_children() = std::move(child);
  return *this;
}

ModelBuilder& ModelBuilder::Submodel(const std::string& name, const ModelBuilder& part) {
  if (part.HasOwnScope()) {
    v1::Import import;  // Filled first, since the part may be this builder.
    import.set_name(name);
    *import.mutable_model() = part.model_;
    *model_.add_imports() = std::move(import);
  } else {
    v1::Component submodel = part.model_.root();
    AdoptImports(part, name, submodel);
    submodel.set_name(name);
    *model_.add_submodels() = std::move(submodel);
  }
  return *this;
}

ModelBuilder& ModelBuilder::Wire(const std::string& source, const std::string& destination) {
  v1::DirectedWire& wire = *root().add_directed_wires();
  wire.set_source(source);
  wire.add_destinations(destination);
  return *this;
}

ModelBuilder& ModelBuilder::Join(const std::vector<std::string>& child_ports,
                                 const std::string& parent_port) {
  v1::VariableWire& wire = *root().add_variable_wires();
  wire.mutable_child_ports()->Add(child_ports.begin(), child_ports.end());
  wire.set_parent_port(parent_port);
  return *this;
}

ModelBuilder& ModelBuilder::With(const std::string& input, const Value& value) {
  *root().add_with() = value.Named(input);
  return *this;
}

ModelBuilder& ModelBuilder::Forward(const std::vector<std::string>& inputs) {
  root().mutable_forward()->Add(inputs.begin(), inputs.end());
  return *this;
}

ModelBuilder& ModelBuilder::Replicate(const std::string& count) {
  root().set_replicate(count);
  return *this;
}

ModelBuilder& ModelBuilder::Parameter(const std::string& name, const Value& value) {
  *model_.add_parameters() = value.Named(name);
  return *this;
}

ModelBuilder& ModelBuilder::Function(const std::string& name,
                                     const std::vector<std::string>& arguments,
                                     const std::string& expression) {
  v1::Function& function = *model_.add_functions();
  function.set_name(name);
  function.mutable_arguments()->Add(arguments.begin(), arguments.end());
  function.set_expression(expression);
  return *this;
}

ModelBuilder& ModelBuilder::Table(const std::string& name, const std::vector<double>& x,
                                  const std::vector<double>& y, v1::Interpolation interpolate) {
  v1::Table& table = *model_.add_tables();
  table.set_name(name);
  table.mutable_x()->Add(x.begin(), x.end());
  table.mutable_y()->Add(y.begin(), y.end());
  table.set_interpolate(interpolate);
  return *this;
}

ModelBuilder& ModelBuilder::Table(const std::string& name, const std::vector<double>& x,
                                  const std::vector<double>& y,
                                  const std::vector<std::vector<double>>& z,
                                  v1::Interpolation interpolate) {
  Table(name, x, y, interpolate);
  for (const std::vector<double>& row : z)
    model_.mutable_tables()->rbegin()->add_z()->mutable_values()->Add(row.begin(), row.end());
  return *this;
}

ModelBuilder& ModelBuilder::Time(const std::string& name) {
  model_.set_time(name);
  return *this;
}

ModelBuilder& ModelBuilder::Ring(const std::string& sizes, const std::string& angles,
                                 v1::Marks marks) {
  v1::Ring& ring = *model_.mutable_picture()->mutable_ring();
  ring.set_sizes(sizes);
  ring.set_angles(angles);
  ring.set_marks(marks);
  return *this;
}

v1::ModelSource ModelBuilder::Source() const {
  v1::ModelSource source;
  *source.mutable_model() = model_;
  return source;
}

bool ModelBuilder::HasOwnScope() const {
  return model_.parameters_size() + model_.functions_size() + model_.tables_size() +
                 model_.submodels_size() >
             0 ||
         !model_.time().empty();
}

// A part with no scope of its own may still hold parts that have one. Their imports move up.
void ModelBuilder::AdoptImports(const ModelBuilder& part, const std::string& name,
                                v1::Component& copy) {
  // A copy, since the part may be this builder.
  const auto imports = part.model_.imports();
  // Two passes, so that a new name is never taken for an old one. No real name has a dot.
  for (const v1::Import& each : imports) RenameUses(copy, each.name(), "." + each.name());
  for (const v1::Import& each : imports) {
    RenameUses(copy, "." + each.name(), Import(name + "_" + each.name(), each.model()));
  }
}

// Returns the name, made unique.
std::string ModelBuilder::Import(std::string name, v1::Model model) {
  const auto has_name = [&name](const auto& each) { return each.name() == name; };
  while (std::ranges::any_of(model_.imports(), has_name) ||
         std::ranges::any_of(model_.submodels(), has_name))
    name += "_";
  v1::Import& import = *model_.add_imports();
  import.set_name(name);
  *import.mutable_model() = std::move(model);
  return name;
}

}  // namespace malkus::client
