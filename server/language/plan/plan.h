#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/expr/syntax/syntax.h"
#include "server/language/diagnostics.h"

// A plan is a component with its expressions parsed and its names resolved. It is made once,
// however many instances the component has, and knows what they would add up to. So a model that
// is too large is refused before any instance exists. Plans refer to the Model message.
namespace malkus::language {

using NameNumbers = absl::flat_hash_map<std::string_view, int>;

// What a name in an expression stands for.
struct Reference {
  enum class Kind : std::uint8_t {
    kInvalid,    // An error has been reported.
    kPort,       // Of the component, or of `child` if that is not negative.
    kParameter,  // Of the component's model.
    kArgument,   // Of the function.
    kSlot,       // Any slot of the network, for a run's expressions.
    kTime,
    kIndex,  // Of the copy that the component is in, or of the copies of `child`.
    kCount,
  };

  Kind kind = Kind::kInvalid;
  int number = 0;
  int child = -1;
};

// What the name of a function in an expression stands for.
struct Callee {
  enum class Kind : std::uint8_t { kBuiltin, kFunction, kTable, kSignal };

  Kind kind = Kind::kBuiltin;
  int number = 0;
};

// An expression, a number, or a wire, which is an expression of one name.
struct Formula {
  Place place;
  expr::Syntax syntax;
  std::vector<Reference> names;  // For each of syntax.names,
  std::vector<Callee> callees;   // and each of syntax.functions.
  bool valid = true;
  // Written as a number or a list of numbers.
  bool plain = false;
  // Its value, if it is plain or is arithmetic on numbers.
  std::vector<double> numbers;
  bool is_array = false;
  int rows = 0;            // If those numbers are a matrix.
  int varied = -1;         // Which of the varied paths it is the number of.
  std::int64_t nodes = 0;  // With its functions inlined.

  Place At(int offset) const { return {place.anchor, place.text, offset}; }
  bool is_name() const { return syntax.terms.size() == 1 && names.size() == 1; }
};

enum class Origin : std::uint8_t { kNone, kDefinition, kWire, kWith, kRun };

struct Port {
  enum class Kind : std::uint8_t { kInput, kOutput, kVariable, kParameter };

  Kind kind = Kind::kInput;
  std::string_view name;
  Place place;
  // An input's default, a variable's own rate, or the value of an output or parameter.
  const Formula* formula = nullptr;
  Origin origin = Origin::kNone;
  bool declared = true;  // Not created by a wire or a free name.
  bool hidden = false;
  bool is_unknown = false;   // An output, whose formula is then its first guess.
  bool is_updated = false;   // A variable, whose formula is then its value at the next tick.
  bool is_whole = false;     // An input whose size is taken, so copies get no shares of it.
  bool is_move = false;      // An output with no formula, which a predictive controller chooses.
  bool is_optional = false;  // An input of one, for which its model has a formula of its own.
  bool is_implied = false;   // A species' other measure, which only paths and formulas see.
  mutable const v1::PortLabel* label = nullptr;
  // These two are learnt from whoever reads or feeds the port.
  mutable bool read = false;
  mutable bool feed_in_doubt = false;  // A faulty wire may have been meant for it.
};

struct Ports {
  std::vector<Port> list;
  NameNumbers numbers;

  // -1 if there is none.
  int Find(std::string_view name) const {
    const auto found = numbers.find(name);
    return found == numbers.end() ? -1 : found->second;
  }
};

// A start value. The path is relative to the component.
struct Start {
  const std::string* path;
  const Formula* formula;
};

struct EventPlan {
  struct Assignment {
    Reference variable;
    const Formula* formula;
  };

  const Formula* trigger = nullptr;
  bool periodic = false;
  std::vector<Assignment> set;
  bool stop = false;
  const Formula* delay = nullptr;
  const Formula* priority = nullptr;
  std::vector<Assignment> scale;
};

struct EquationPlan {
  const Formula* left;
  const Formula* right;
};

struct Module;
struct Plan;

struct ChildPlan {
  // Into one of the child's inputs, from the parent's scope.
  struct Feed {
    int port;
    const Formula* formula;
    Origin origin;
  };
  struct Join {
    int port;
    int parent_port;
    Place place;
  };

  const v1::Component* component = nullptr;
  std::string_view name;
  const Plan* plan = nullptr;  // Null after an error.
  bool imported = false;       // It has the parameters of its plan's module to itself.
  const Formula* replicate = nullptr;
  std::vector<Feed> feeds;
  std::vector<Join> joins;
  std::vector<Start> starts;  // Written beside `use`, in the child's scope.
};

// Of a component with `mpc`.
struct PredictionPlan {
  struct Move {
    int port;
    const Formula* bounds;  // Null if it has none.
  };

  ChildPlan model;
  std::deque<std::string> paths;  // Of the variables within the model's children.
  // These three are in the component's scope. The last two may be null.
  const Formula* horizon = nullptr;
  const Formula* iterations = nullptr;
  const Formula* steps = nullptr;
  // The names in these and in the bounds may be the model's, so flattening looks them up.
  const Formula* cost = nullptr;
  const Formula* final_cost = nullptr;
  std::vector<const Formula*> keep;  // Each must not be above zero.
  std::vector<Move> moves;
  std::vector<int> reads;  // The component's ports that the model and those formulas take.
};

// What one instance of a component comes to, with its children but before replication.
struct Totals {
  std::int64_t size = 0;  // Components, variables and outputs.
  std::int64_t nodes = 0;
  std::int64_t paths = 0;
  std::int64_t path_bytes = 0;
  int depth = 0;
};

struct Plan {
  const v1::Component* component = nullptr;
  const Module* module = nullptr;
  std::string path;  // Of its first instance.
  bool in_copy = false;
  bool incomplete = false;  // Errors have hidden some of its names.
  Ports ports;
  std::vector<ChildPlan> children;
  NameNumbers child_numbers;
  std::vector<Start> starts;
  std::vector<EventPlan> events;
  std::vector<EquationPlan> equations;
  const Formula* period = nullptr;  // Of its own clock, like the next.
  const Formula* offset = nullptr;
  PredictionPlan* prediction = nullptr;
  Totals totals;
};

struct FunctionPlan {
  std::string_view name;
  std::vector<std::string_view> arguments;
  Formula* body = nullptr;
  int depth = 0;  // Of calls, from this one down.
};

// What the components of one model file share.
struct Module {
  const v1::Model* model = nullptr;
  std::string_view time;
  bool is_standard = false;  // It is a standard block's.
  bool incomplete = false;
  Ports parameters;
  std::vector<FunctionPlan> functions;
  std::vector<const v1::Table*> tables;  // Null for a faulty one.
  absl::flat_hash_map<std::string_view, Callee> callees;
  absl::flat_hash_map<std::string_view, const v1::Component*> submodels;
  absl::flat_hash_map<std::string_view, const Module*> imports;
  Totals totals;  // Of its parameters and functions.
};

// Owns the plans of a model and of its imports.
struct Plans {
  std::deque<v1::Model> blocks;  // The standard blocks that it uses.
  std::deque<Formula> formulas;
  std::deque<std::string> texts;  // Of implied ports.
  std::deque<Module> modules;
  std::deque<Plan> components;
  std::deque<PredictionPlan> predictions;
  std::int64_t terms = 0;  // In all the formulas.
  const Plan* root = nullptr;
};

// Checks all that can be checked without making instances. Errors leave gaps in the plans, and
// those past a limit leave no root.
std::unique_ptr<Plans> MakePlans(const v1::Model& model, Diagnostics& diagnostics);

}  // namespace malkus::language
