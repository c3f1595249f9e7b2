#include "server/analysis/control/equilibria/subject.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_replace.h"
#include "server/analysis/control/equilibria/ordinary.h"
#include "server/analysis/control/equilibria/period_map.h"
#include "server/base/messages.h"
#include "server/engine/expr/rewrite.h"
#include "server/language/flatten/analysis.h"
#include "server/language/flatten/recorded_value.h"
#include "server/language/flatten/source_label.h"

namespace malkus::control {
namespace {

using expr::Cat;
using expr::NodeId;
using expr::Op;
using language::ColumnOf;

// "w[3]" is the element 3 of the port "w". Of "A[0,1]" only the path is taken.
struct Port {
  std::string path;
  std::optional<int> element;
};

Port PortOf(const std::string& path) {
  const std::size_t open = path.find('[');
  if (open == std::string::npos || !path.ends_with(']')) return {path};
  if (path.find(',', open) != std::string::npos) return {path.substr(0, open)};
  int element = 0;
  const auto [end, error] = std::from_chars(&path[open + 1], &path.back(), element);
  if (error != std::errc() || end != &path.back() || element < 0) return {path};
  return {path.substr(0, open), element};
}

// The request's overrides with its guess, recording the ports of the inputs and what the guess
// names.
v1::Overrides OverridesOf(const v1::LinearizeRequest& request) {
  v1::Overrides overrides = request.options().overrides();
  overrides.clear_record();
  overrides.add_record("t");
  for (const std::string& input : request.inputs()) overrides.add_record(PortOf(input).path);
  for (const v1::Definition& guess : request.near()) {
    const bool is_input = std::ranges::any_of(request.inputs(), [&](const std::string& input) {
      return PortOf(input).path == PortOf(guess.name()).path;
    });
    *(is_input ? overrides.add_set() : overrides.add_init()) = guess;
    if (!is_input) overrides.add_record(guess.name());
  }
  return overrides;
}

// The numbers of a recorded matrix, unless one of them varies.
std::optional<std::string> MatrixText(const engine::System& system,
                                      std::span<const engine::Named> elements) {
  std::string text;
  for (const auto& [name, node] : elements) {
    if (system.graph[node].varies) return std::nullopt;
    text += Cat(text.empty()            ? "[["
                : name.ends_with(",0]") ? "], ["
                                        : ", ",
                language::ConstantValues(system, node)[0]);
  }
  return text + "]]";
}

// Sets each input's port to the numbers that it has, which makes it a parameter of the system
// however its default was written. Returns the first that is not constant, if any.
std::optional<std::string> PinInputs(const engine::System& system,
                                     const v1::LinearizeRequest& request, v1::Overrides& overrides,
                                     std::vector<std::string>& notes) {
  std::optional<std::string> driven;
  for (const std::string& input : request.inputs()) {
    const std::string path = PortOf(input).path;
    const auto is_element = [&](const v1::Definition& each) {
      return PortOf(each.name()).path == path;
    };
    auto& set = *overrides.mutable_set();
    set.erase(std::remove_if(set.begin(), set.end(), is_element), set.end());
    v1::Definition& pin = *set.Add();
    pin.set_name(path);
    pin.set_number(0);
    const NodeId node = ColumnOf(system, path);
    if (const auto matrix = language::ColumnsOfMatrix(system, path); !matrix.empty()) {
      const std::optional<std::string> text = MatrixText(system, matrix);
      if (text) pin.set_expression(*text);
      if (!text) driven = driven.value_or(path);
    } else if (node == expr::kNoNode) {
      notes.push_back(path + " has no value, so it is taken as 0");
    } else if (system.graph[node].varies) {
      driven = driven.value_or(path);
    } else {
      const std::vector<double> values = language::ConstantValues(system, node);
      pin.set_number(values[0]);
      if (system.graph.size(node) != expr::kScalar)
        pin.mutable_array()->mutable_values()->Add(values.begin(), values.end());
    }
  }
  return driven;
}

absl::StatusOr<std::vector<PlantInput>> FindInputs(const engine::System& system,
                                                   const v1::LinearizeRequest& request,
                                                   const base::Limits& limits) {
  std::vector<PlantInput> inputs;
  for (const std::string& input : request.inputs()) {
    auto [path, element] = PortOf(input);
    const std::span<const engine::Named> matrix = language::ColumnsOfMatrix(system, path);
    NodeId node = matrix.empty() ? ColumnOf(system, path) : matrix[0].node;
    if (!matrix.empty() && system.graph[node].op == Op::kElement)
      node = system.graph.operand(node, 0);
    if (node == expr::kNoNode || system.graph[node].op != Op::kParameter)
      return absl::InvalidArgumentError(
          Cat(base::Mention("inputs"), ": ", path, " is not a plain number or array"));
    const expr::Node leaf = system.graph[node];
    if (input != path && (!matrix.empty() || !element)) {
      const std::string name = absl::StrReplaceAll(input, {{" ", ""}});
      element = matrix.empty()
                    ? leaf.size
                    : std::ranges::find(matrix, name, &engine::Named::name) - matrix.begin();
    }
    if (element && *element >= leaf.size)
      return absl::InvalidArgumentError(
          Cat(base::Mention("inputs"), ": ", path, " has no element ",
              input.substr(path.size() + 1, input.size() - path.size() - 2)));
    const int end = element ? *element + 1 : expr::ElementCount(leaf.size);
    for (int i = element.value_or(0); i < end; ++i) {
      PlantInput next = {matrix.empty() ? engine::ElementPath(path, leaf.size, i) : matrix[i].name,
                         static_cast<int>(leaf.payload), i, leaf.size};
      if (std::ranges::count(inputs, next.path, &PlantInput::path) > 0)
        return absl::InvalidArgumentError(
            Cat(base::Mention("inputs"), " names ", next.path, " twice"));
      if (std::ssize(inputs) == limits.control_states)
        return base::OverLimit("the number of inputs", limits.control_states,
                               "--max-control-states");
      inputs.push_back(std::move(next));
    }
  }
  return inputs;
}

absl::Status CheckAutonomous(const engine::System& system) {
  const expr::Graph& graph = system.graph;
  const expr::NodeSet timed =
      expr::Dependents(graph, OfEachVariable(system, &engine::Variable::rate),
                       [&](NodeId id) { return graph[id].op == Op::kTime; });
  const auto variable = std::ranges::find_if(
      system.variables, [&](const auto& each) { return timed.contains(each.rate); });
  if (variable == system.variables.end()) return absl::OkStatus();
  // Definitions come after those that they read, so the first is the nearest to time.
  const std::vector<NodeId> needed = expr::NodesNeededBy(graph, {&variable->rate, 1});
  const auto through = std::ranges::find_if(system.definitions, [&](const engine::Named& each) {
    return timed.contains(each.node) && std::ranges::binary_search(needed, each.node);
  });
  return absl::InvalidArgumentError(
      Cat("the rate of ", variable->path, " depends on time",
          through == system.definitions.end() ? "" : " through " + through->name,
          ", so the model has no equilibrium; hold its signals constant with ",
          base::Mention("overrides.set")));
}

// For each element of the state: whether a column is that element, or its whole array.
std::vector<bool> RecordedStates(const engine::System& system) {
  const expr::Graph& graph = system.graph;
  std::vector<std::vector<bool>> by_variable;
  for (const engine::Variable& each : system.variables)
    by_variable.emplace_back(expr::ElementCount(each.size));
  for (const engine::Named& column : system.columns) {
    const expr::Node node = graph[column.node];
    const expr::Node leaf = node.op == Op::kElement ? graph[graph.operand(column.node, 0)] : node;
    if (leaf.op != Op::kState) continue;
    std::vector<bool>& elements = by_variable[leaf.payload];
    if (node.op == Op::kElement) {
      elements[node.payload] = true;
    } else {
      elements.assign(elements.size(), true);
    }
  }
  std::vector<bool> recorded;
  for (const std::vector<bool>& elements : by_variable)
    recorded.insert(recorded.end(), elements.begin(), elements.end());
  return recorded;
}

absl::Status CheckStateCount(const engine::System& system, const base::Limits& limits) {
  std::int64_t count = 0;
  for (const engine::Variable& each : system.variables) count += expr::ElementCount(each.size);
  if (count == 0)
    return absl::InvalidArgumentError(
        "the model has no variables, so there is nothing to linearise");
  if (count <= limits.control_states) return absl::OkStatus();
  return base::OverLimit(Cat("the number of states, ", count, ","), limits.control_states,
                         "--max-control-states");
}

// Pinning such an input would fail too, but in the words of --set.
absl::Status CheckNoInputIsVariable(const language::Network& network,
                                    const v1::LinearizeRequest& request) {
  for (const std::string& input : request.inputs()) {
    const auto column =
        std::ranges::find(network.columns, PortOf(input).path, &language::Column::name);
    if (column == network.columns.end() || column->target.slot == language::kNone ||
        network.slots[column->target.slot].variable == language::kNone)
      continue;
    return absl::InvalidArgumentError(
        Cat(base::Mention("inputs"), ": ", column->name,
            " is a variable; name the inputs or parameters that a controller moves"));
  }
  return absl::OkStatus();
}

// The request's fault, under the option that brings it in. The model's own message would speak of
// `init` and `record`, which the user has not given.
absl::Status FaultOf(const v1::LinearizeRequest& request, const base::Limits& limits) {
  v1::LinearizeRequest part = request;
  part.clear_inputs();
  part.clear_near();
  const auto check = [&](std::string_view option) {
    const v1::Overrides overrides = OverridesOf(part);
    const language::Analysis analysis(part.model(), overrides, limits,
                                      language::MayLackValue::kAnything);
    if (analysis.status().ok()) return CheckNoInputIsVariable(analysis.network(), part);
    if (option.empty()) return analysis.status();
    return absl::InvalidArgumentError(
        Cat(base::Mention(option), ": ", analysis.problems().problems(0).message()));
  };
  if (absl::Status status = check(""); !status.ok()) return status;
  *part.mutable_inputs() = request.inputs();
  if (absl::Status status = check("inputs"); !status.ok()) return status;
  *part.mutable_near() = request.near();
  return check("near");
}

absl::Status AddPlant(engine::System system, std::vector<PlantInput> inputs, const Engine& engine,
                      Subject& subject) {
  const bool has_idle_events = DropIdleEvents(system);
  const absl::StatusOr<CommonPeriod> period = FindCommonPeriod(system);
  if (!period.ok()) return period.status();
  subject.period = *period;
  subject.system = system;
  if (period->length == 0) {
    if (has_idle_events || !system.events.empty())
      subject.notes.emplace_back("the model's events are left out: only its rates are linearised");
    subject.plant = std::make_unique<Plant>(std::move(system), std::move(inputs));
    return absl::OkStatus();
  }
  subject.notes.push_back(
      Cat("the model has periodic events, so this is its map over one period of ", period->length,
          ", from just after the events"));
  if (std::erase_if(system.events, [&](const auto& each) { return IsTimed(system, each); }) > 0 ||
      has_idle_events)
    subject.notes.emplace_back("events that only count, stop or wait for a time are left out");
  subject.plant = std::make_unique<PeriodMap>(system, std::move(inputs), period->last_beat, engine);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Subject> ReadSubject(const v1::LinearizeRequest& request, const base::Limits& limits,
                                    const Engine& engine) {
  if (std::max(request.inputs_size(), request.near_size() / 2) > limits.control_states)
    return base::OverLimit("the number of inputs or guesses", limits.control_states,
                           "--max-control-states");
  Subject subject;
  v1::Overrides overrides = OverridesOf(request);
  std::optional<std::string> driven;
  {
    const v1::Overrides unpinned = overrides;
    const language::Analysis first(request.model(), unpinned, limits,
                                   language::MayLackValue::kAnything);
    if (!first.status().ok()) return FaultOf(request, limits);
    if (absl::Status status = CheckNoInputIsVariable(first.network(), request); !status.ok())
      return status;
    driven = PinInputs(first.flattened().system, request, overrides, subject.notes);
  }
  language::Analysis analysis(request.model(), overrides, limits, language::MayLackValue::kNothing);
  if (!analysis.status().ok()) return analysis.status();
  if (driven) {
    return absl::InvalidArgumentError(
        Cat("the input ", *driven,
            " is driven by a signal or a law, so it has no value to linearise at; "
            "give it a number with ",
            base::Mention("overrides.set"), ", or leave it out of ", base::Mention("inputs")));
  }
  for (const v1::Problem& each : analysis.run_warnings()) subject.notes.push_back(each.message());
  engine::System system = analysis.TakeSystem();
  absl::Status status = MakeOrdinary(system);
  if (!status.ok()) return status;
  status = CheckStateCount(system, limits);
  status.Update(CheckAutonomous(system));
  if (!status.ok()) return status;
  absl::StatusOr<std::vector<PlantInput>> inputs = FindInputs(system, request, limits);
  if (!inputs.ok()) return inputs.status();
  subject.named = RecordedStates(system);
  status = AddPlant(std::move(system), *std::move(inputs), engine, subject);
  if (!status.ok()) return status;

  Plant& plant = *subject.plant;
  for (const language::JoinedVariable& variable : analysis.network().variables) {
    const std::optional<expr::Value>& value = analysis.flattened().values[variable.members[0]];
    if (value && value->rows > 0)
      plant.NameAsMatrix(analysis.network().PathOf(variable.members[0]), value->columns());
  }
  for (Index i = 0; i < plant.start().size(); ++i) {
    const std::string& path = plant.paths()[i];
    if (!std::isfinite(plant.start()[i]))
      return absl::InvalidArgumentError(Cat("the value of ", path, " is not a finite number"));
    subject.source_paths.push_back(
        language::SourceOf(analysis.model().root(), path).value_or(path));
  }
  return subject;
}

}  // namespace malkus::control
