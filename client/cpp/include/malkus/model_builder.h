#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "malkus/v1/model.pb.h"

namespace malkus::client {

// A number, an array or an expression: 9.81, {1, 2, 3} or "-k*x".
class Value {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Value(double number) { definition_.set_number(number); }
  Value(std::integral auto number) : Value(static_cast<double>(number)) {}
  Value(const std::string& expression) { definition_.set_expression(expression); }
  Value(const char* expression) : Value(std::string(expression)) {}
  Value(const std::vector<double>& array) {
    definition_.mutable_array()->mutable_values()->Add(array.begin(), array.end());
  }
  Value(std::initializer_list<double> array) : Value(std::vector(array)) {}
  // NOLINTEND(google-explicit-constructor)

  // From its rows, whose elements are numbers or expressions: Value::Matrix({{"m", 0}, {0, 1}}).
  static Value Matrix(const std::vector<std::vector<Value>>& rows);

  // For an entry of v1::Overrides, for instance.
  v1::Definition Named(const std::string& name) const;

 private:
  friend class ModelBuilder;
  std::string Text() const;

  v1::Definition definition_;
};

// Composes a model in code. Each method adds what the YAML key of that name does, and a builder
// serves both as a whole model and as a part of another:
//
//   const ModelBuilder tank = ModelBuilder().Input("inflow", 0).Ode("level", "inflow - 0.1*level");
//   const v1::ModelSource source =
//       ModelBuilder("cascade")
//           .Input("rain", 2)
//           .Child("upper", tank)
//           .Child("lower", ModelBuilder(tank).With("inflow", "0.1*upper.level"))
//           .Wire("rain", "upper.inflow")
//           .Source();
//
// Nothing is checked here. The server does that, as it does for a file.
class ModelBuilder {
 public:
  using Assignments = std::vector<std::pair<std::string, Value>>;

  explicit ModelBuilder(const std::string& name = "") { model_.set_name(name); }
  // Goes on from an existing model, such as a fitted surrogate.
  explicit ModelBuilder(v1::Model model) : model_(std::move(model)) {}
  // An instance of a submodel, or of a standard block such as "std.pid", to pass to Child().
  static ModelBuilder Use(const std::string& submodel);

  ModelBuilder& Description(const std::string& text);
  ModelBuilder& Input(const std::string& name);
  ModelBuilder& Input(const std::string& name, const Value& default_value);
  ModelBuilder& Output(const std::string& name, const Value& value);
  ModelBuilder& Ode(const std::string& variable, const Value& rate);
  ModelBuilder& Initial(const std::string& variable, const Value& value);
  ModelBuilder& Unknown(const std::string& name);
  ModelBuilder& Unknown(const std::string& name, const Value& first_guess);
  // Such as "v = r*i".
  ModelBuilder& Equation(const std::string& equation);
  ModelBuilder& Clock(const Value& period);
  ModelBuilder& Clock(const Value& period, const Value& offset);
  ModelBuilder& Update(const std::string& variable, const Value& next);
  // Hides all other variables from the parent.
  ModelBuilder& Variables(const std::vector<std::string>& names);
  ModelBuilder& Label(const std::string& port, const std::string& description,
                      const std::string& unit = "");

  ModelBuilder& When(const std::string& condition, const Assignments& set);
  // `rest` has the event's further keys, such as its delay.
  ModelBuilder& When(const std::string& condition, const Assignments& set, const v1::Event& rest);
  ModelBuilder& Every(const std::string& period, const Assignments& set);
  ModelBuilder& StopWhen(const std::string& condition);

  // These copy the part. One with parameters, functions, tables, submodels or a name of time keeps
  // them to itself, as an import does. Any other sees those of the model that it ends up in.
  ModelBuilder& Child(const std::string& name, const ModelBuilder& part);
  ModelBuilder& Submodel(const std::string& name, const ModelBuilder& part);

  // A directed wire.
  ModelBuilder& Wire(const std::string& source, const std::string& destination);
  // A variable wire.
  ModelBuilder& Join(const std::vector<std::string>& child_ports, const std::string& parent_port);

  // For a part that will be a child.
  ModelBuilder& With(const std::string& input, const Value& value);
  ModelBuilder& Forward(const std::vector<std::string>& inputs);
  ModelBuilder& Replicate(const std::string& count);
  ModelBuilder& Replicate(int count) { return Replicate(std::to_string(count)); }

  ModelBuilder& Parameter(const std::string& name, const Value& value);
  ModelBuilder& Function(const std::string& name, const std::vector<std::string>& arguments,
                         const std::string& expression);
  ModelBuilder& Table(const std::string& name, const std::vector<double>& x,
                      const std::vector<double>& y,
                      v1::Interpolation interpolate = v1::INTERPOLATION_LINEAR);
  // Of two arguments. z has a row for each x, with a value for each y.
  ModelBuilder& Table(const std::string& name, const std::vector<double>& x,
                      const std::vector<double>& y, const std::vector<std::vector<double>>& z,
                      v1::Interpolation interpolate = v1::INTERPOLATION_LINEAR);
  ModelBuilder& Time(const std::string& name);
  // The picture of a whole model. That of a part is ignored.
  ModelBuilder& Ring(const std::string& sizes, const std::string& angles = "",
                     v1::Marks marks = v1::MARKS_DISCS);

  const v1::Model& Build() const { return model_; }
  // For a request.
  v1::ModelSource Source() const;

 private:
  v1::Component& root() { return *model_.mutable_root(); }
  bool HasOwnScope() const;
  void AdoptImports(const ModelBuilder& part, const std::string& name, v1::Component& copy);
  std::string Import(std::string name, v1::Model model);

  v1::Model model_;
};

}  // namespace malkus::client
