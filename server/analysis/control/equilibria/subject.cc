#include "server/analysis/control/equilibria/subject.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "server/analysis/control/equilibria/ordinary.h"
#include "server/analysis/control/equilibria/period_map.h"
#include "server/base/messages.h"
#include "server/engine/expr/rewrite.h"
#include "server/language/flatten/analysis.h"
#include "server/language/flatten/recorded_value.h"
#include "server/language/flatten/sampling.h"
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

// The inputs and the free ones.
std::vector<std::string> MovedBy(const v1::LinearizeRequest& request) {
  std::vector<std::string> moved(request.inputs().begin(), request.inputs().end());
  moved.insert(moved.end(), request.free().begin(), request.free().end());
  return moved;
}

// The heading of the column for a path, or for NAME=FORMULA.
std::string HeadingOf(const std::string& recorded) {
  return std::string(absl::StripAsciiWhitespace(recorded.substr(0, recorded.find('='))));
}

std::string HeadingOfTarget(const v1::Definition& hold) {
  return "the value of " + HeadingOf(hold.name());
}

std::string TextOf(const v1::Definition& value) {
  if (value.has_expression()) return value.expression();
  if (!value.has_array()) return Cat(value.number());
  std::string list;
  for (const double each : value.array().values()) list += Cat(list.empty() ? "" : ", ", each);
  return "[" + list + "]";
}

// The request's overrides with its guess, recording every port that it names.
v1::Overrides OverridesOf(const v1::LinearizeRequest& request) {
  v1::Overrides overrides = request.options().overrides();
  overrides.clear_record();
  overrides.add_record("t");
  const std::vector<std::string> moved = MovedBy(request);
  for (const std::string& input : moved) overrides.add_record(PortOf(input).path);
  for (const std::string& output : request.outputs()) overrides.add_record(output);
  for (const v1::Definition& hold : request.hold()) {
    overrides.add_record(hold.name());
    overrides.add_record(HeadingOfTarget(hold) + "=" + TextOf(hold));
  }
  for (const v1::Definition& guess : request.near()) {
    const bool is_input = std::ranges::any_of(moved, [&](const std::string& input) {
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
  for (const std::string& input : MovedBy(request)) {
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
      if (std::ranges::count(request.free(), input) == 0)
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

absl::StatusOr<std::vector<PlantInput>> FindInputs(
    const engine::System& system, const google::protobuf::RepeatedPtrField<std::string>& paths,
    const std::string& field, const base::Limits& limits) {
  std::vector<PlantInput> inputs;
  for (const std::string& input : paths) {
    auto [path, element] = PortOf(input);
    const std::span<const engine::Named> matrix = language::ColumnsOfMatrix(system, path);
    NodeId node = matrix.empty() ? ColumnOf(system, path) : matrix[0].node;
    if (!matrix.empty() && system.graph[node].op == Op::kElement)
      node = system.graph.operand(node, 0);
    if (node == expr::kNoNode || system.graph[node].op != Op::kParameter)
      return absl::InvalidArgumentError(Cat(field, ": ", path, " is not a plain number or array"));
    const expr::Node leaf = system.graph[node];
    if (input != path && (!matrix.empty() || !element)) {
      const std::string name = absl::StrReplaceAll(input, {{" ", ""}});
      element = matrix.empty()
                    ? leaf.size
                    : std::ranges::find(matrix, name, &engine::Named::name) - matrix.begin();
    }
    if (element && *element >= leaf.size)
      return absl::InvalidArgumentError(
          Cat(field, ": ", path, " has no element ",
              input.substr(path.size() + 1, input.size() - path.size() - 2)));
    const int end = element ? *element + 1 : expr::ElementCount(leaf.size);
    for (int i = element.value_or(0); i < end; ++i) {
      PlantInput next = {matrix.empty() ? engine::ElementPath(path, leaf.size, i) : matrix[i].name,
                         static_cast<int>(leaf.payload), i, leaf.size};
      if (std::ranges::count(inputs, next.path, &PlantInput::path) > 0)
        return absl::InvalidArgumentError(Cat(field, " names ", next.path, " twice"));
      if (std::ssize(inputs) == limits.control_states)
        return base::OverLimit("the number of inputs", limits.control_states,
                               "--max-control-states");
      inputs.push_back(std::move(next));
    }
  }
  return inputs;
}

absl::Status CheckAutonomous(const engine::System& system, std::size_t own) {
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
      Cat(std::cmp_less(variable - system.variables.begin(), own) ? "the rate of " : "",
          variable->path, " depends on time",
          through == system.definitions.end() || through->name == variable->path
              ? ""
              : " through " + through->name,
          ", so the model has no equilibrium; hold its signals constant with ",
          base::Mention("overrides.set")));
}

// The elements of a recorded value.
std::vector<engine::Named> ElementsOfColumn(engine::System& system, const std::string& heading) {
  const std::span<const engine::Named> matrix = language::ColumnsOfMatrix(system, heading);
  const NodeId node = ColumnOf(system, heading);
  if (node == expr::kNoNode) return {matrix.begin(), matrix.end()};
  std::vector<engine::Named> elements;
  for (const NodeId each : ScalarsOf(system.graph, {&node, 1})) {
    elements.push_back(
        {engine::ElementPath(heading, system.graph.size(node), std::ssize(elements)), each});
  }
  return elements;
}

// The state that a scalar is, if any.
std::optional<Index> StateOf(const engine::System& system, NodeId scalar) {
  const expr::Node node = system.graph[scalar];
  const bool is_element = node.op == Op::kElement;
  const expr::Node leaf = is_element ? system.graph[system.graph.operand(scalar, 0)] : node;
  if (leaf.op != Op::kState) return std::nullopt;
  Index state = is_element ? node.payload : 0;
  for (int v = 0; v < leaf.payload; ++v) state += expr::ElementCount(system.variables[v].size);
  return state;
}

absl::Status CheckSizes(const engine::System& system, const base::Limits& limits) {
  const auto count = [](const auto& list) {
    std::int64_t sum = 0;
    for (const auto& each : list) sum += expr::ElementCount(each.size);
    return sum;
  };
  const std::int64_t states = count(system.variables);
  if (states > limits.control_states) {
    return base::OverLimit(Cat("the number of states, ", states, ","), limits.control_states,
                           "--max-control-states");
  }
  std::int64_t others = count(system.unknowns) + count(system.held);
  for (const engine::Delay& each : system.delays)
    others += expr::ElementCount(system.graph.size(each.signal));
  // A sampled state takes two held values.
  if (others > 2 * std::int64_t{limits.control_states}) {
    return base::OverLimit(
        Cat("half the number of unknowns, held and delayed values, ", others / 2, ","),
        limits.control_states, "--max-control-states");
  }
  for (const engine::Named& column : system.columns) {
    if (system.graph.size(column.node) > 1000 * std::int64_t{limits.control_states})
      return base::OverLimit("a thousandth of the size of " + column.name, limits.control_states,
                             "--max-control-states");
  }
  return absl::OkStatus();
}

// Pinning such an input would fail too, but in the words of --set.
absl::Status CheckNoInputIsVariable(const language::Network& network,
                                    const v1::LinearizeRequest& request) {
  for (const std::string& input : MovedBy(request)) {
    const auto column =
        std::ranges::find(network.columns, PortOf(input).path, &language::Column::name);
    if (column == network.columns.end() || column->target.slot == language::kNone ||
        network.slots[column->target.slot].variable == language::kNone)
      continue;
    return absl::InvalidArgumentError(Cat(
        base::Mention(std::ranges::count(request.inputs(), input) > 0 ? "inputs" : "free"), ": ",
        column->name, " is a variable; name the inputs or parameters that a controller moves"));
  }
  return absl::OkStatus();
}

// The request's fault, under the option that brings it in. The model's own message would speak of
// `init` and `record`, which the user has not given.
absl::Status FaultOf(const v1::LinearizeRequest& request, const base::Limits& limits, bool opens) {
  v1::LinearizeRequest part = request;
  part.clear_inputs();
  part.clear_near();
  part.clear_outputs();
  part.clear_hold();
  part.clear_free();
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
  *part.mutable_free() = request.free();
  if (absl::Status status = check("free"); !status.ok()) return status;
  *part.mutable_outputs() = request.outputs();
  if (absl::Status status = check(opens ? "break_at" : "outputs"); !status.ok()) return status;
  *part.mutable_hold() = request.hold();
  if (absl::Status status = check("hold"); !status.ok()) return status;
  *part.mutable_near() = request.near();
  return check("near");
}

// Leaves the events that matter. Returns the period of the map that they call for.
absl::StatusOr<CommonPeriod> SortEvents(engine::System& system, std::vector<std::string>& notes) {
  const bool has_idle_events = DropIdleEvents(system);
  const absl::StatusOr<CommonPeriod> period = FindCommonPeriod(system);
  if (!period.ok()) return period;
  if (period->length == 0) {
    if (has_idle_events || !system.events.empty())
      notes.emplace_back("the model's events are left out: only its rates are linearised");
  } else if (has_idle_events || std::ranges::any_of(system.events, [&](const auto& each) {
               return IsTimed(system, each);
             })) {
    notes.emplace_back("events that only count, stop or wait for a time are left out");
  }
  return period;
}

// The outputs, the holds, and which states have been given values.
absl::Status ReadColumns(const v1::LinearizeRequest& request, const base::Limits& limits,
                         Question& question) {
  Subject& subject = question.subject;
  engine::System& system = subject.statics.system;
  Vector start = subject.plant->start();
  subject.named.resize(subject.statics.size());
  for (const v1::Definition& guess : request.near()) {
    for (const engine::Named& each : ElementsOfColumn(system, guess.name())) {
      if (const std::optional<Index> state = StateOf(system, each.node))
        subject.named[*state] = true;
    }
  }
  const auto is_timed = [&](const engine::Named& each) {
    return std::ranges::any_of(expr::NodesNeededBy(system.graph, {&each.node, 1}),
                               [&](NodeId id) { return system.graph[id].op == Op::kTime; });
  };
  const auto add = [&](std::vector<engine::Named>& list, engine::Named next) {
    if (is_timed(next))
      return absl::InvalidArgumentError(next.name + " depends on time, so it has no steady value");
    if (std::ranges::count(list, next.name, &engine::Named::name) > 0)
      return absl::InvalidArgumentError(next.name + " is named twice");
    if (std::ssize(list) == limits.control_states)
      return base::OverLimit("the number of outputs or holds", limits.control_states,
                             "--max-control-states");
    list.push_back(std::move(next));
    return absl::OkStatus();
  };
  if (std::ranges::any_of(subject.statics.lags, [&](NodeId id) { return is_timed({"", id}); }))
    return absl::InvalidArgumentError(
        "the length of a delay depends on time, so the model has no linearisation");
  for (const std::string& output : request.outputs()) {
    std::vector<engine::Named> elements = ElementsOfColumn(system, HeadingOf(output));
    if (elements.empty()) elements = {{output, system.graph.Time()}};
    for (engine::Named& each : elements) {
      if (absl::Status status = add(question.outputs, std::move(each)); !status.ok()) return status;
    }
  }
  for (const v1::Definition& hold : request.hold()) {
    const std::vector<engine::Named> held = ElementsOfColumn(system, HeadingOf(hold.name()));
    const NodeId target = ColumnOf(system, HeadingOfTarget(hold));
    std::vector<double> values;
    if (target != expr::kNoNode && !system.graph[target].varies)
      values = language::ConstantValues(system, target);
    if (values.size() == 1) values.resize(held.size(), values[0]);
    if (held.empty() || values.size() != held.size() ||
        !std::ranges::all_of(values, [](double each) { return std::isfinite(each); })) {
      return absl::InvalidArgumentError(Cat(base::Mention("hold"), ": ", hold.name(),
                                            " needs a finite number, or one for each element"));
    }
    for (std::size_t i = 0; i < held.size(); ++i) {
      const NodeId error = -values[i] + expr::Expr{&system.graph, held[i].node};
      if (absl::Status status = add(question.holds, {held[i].name, error}); !status.ok())
        return status;
      if (const std::optional<Index> state = StateOf(system, held[i].node)) {
        start[*state] = values[i];
        subject.named[*state] = true;
      }
    }
  }
  subject.plant->MoveStart(std::move(start));
  return absl::OkStatus();
}

absl::Status NameStates(const language::Analysis& analysis, Question& question) {
  Plant& plant = *question.subject.plant;
  for (const language::JoinedVariable& variable : analysis.network().variables) {
    const std::optional<expr::Value>& value = analysis.flattened().values[variable.members[0]];
    if (!value || value->rows == 0) continue;
    const std::string path = analysis.network().PathOf(variable.members[0]);
    plant.NameAsMatrix(path, value->columns());
    plant.NameAsMatrix(language::PathOfUpdate(path), value->columns());
  }
  const auto find_source = [&](const std::string& path) {
    if (auto source = language::SourceOf(analysis.model().root(), path); source && *source != path)
      question.sources[path] = *std::move(source);
  };
  for (Index i = 0; i < plant.start().size(); ++i) {
    const std::string& path = plant.paths()[i];
    if (!std::isfinite(plant.start()[i]))
      return absl::InvalidArgumentError(Cat("the value of ", path, " is not a finite number"));
    if (i < plant.state_count()) question.paths.push_back(path);
    find_source(i < plant.state_count() ? question.NameOf(i) : path);
  }
  for (const PlantInput& input : question.free) find_source(input.path);
  return absl::OkStatus();
}

absl::Status CheckRequest(const v1::LinearizeRequest& request, const base::Limits& limits) {
  if (std::max({request.inputs_size(), request.near_size() / 2, request.outputs_size(),
                request.hold_size(), request.free_size()}) > limits.control_states)
    return base::OverLimit("the number of inputs, outputs or guesses", limits.control_states,
                           "--max-control-states");
  if (request.has_sample_time() &&
      !(request.sample_time() > 0 && std::isfinite(request.sample_time())))
    return absl::InvalidArgumentError(base::Mention("sample_time") + " must be a positive number");
  return absl::OkStatus();
}

}  // namespace

void Subject::MakePlant(std::vector<PlantInput> inputs, const Engine& engine,
                        std::vector<PlantInput> free) {
  engine::System own = statics.system;
  own.columns.clear();
  if (period.length > 0) {
    PeriodMap::Cycle cycle = {system, statics.leaves, period.last_beat, std::move(free)};
    std::erase_if(cycle.system.events, [&](const auto& each) { return IsTimed(system, each); });
    plant = std::make_shared<PeriodMap>(own, std::move(inputs), cycle, engine);
    return;
  }
  // An equilibrium that periodic events leave as it is.
  std::erase_if(own.events, [](const auto& each) { return each.every == expr::kNoNode; });
  for (const engine::Event& event : own.events) {
    for (const auto& [number, value] : event.set) {
      engine::Variable& variable = own.variables[number];
      const expr::Expr state{&own.graph, own.graph.State(number, variable.size)};
      variable.rate =
          expr::Expr{&own.graph, variable.rate} + (expr::Expr{&own.graph, value} - state);
    }
  }
  plant = std::make_shared<Plant>(std::move(own), std::move(inputs));
}

std::string Question::NameOf(Index state) const {
  return std::string(absl::StripPrefix(paths[state], language::PathOfUpdate("")));
}

void Subject::SetParameter(const PlantInput& input, double value) {
  for (engine::System* each : {&system, &statics.system})
    each->parameters[input.parameter].values[input.element] = value;
}

absl::StatusOr<Question> ReadQuestion(const v1::LinearizeRequest& request,
                                      const base::Limits& limits, const Engine& engine,
                                      bool opens) {
  if (absl::Status status = CheckRequest(request, limits); !status.ok()) return status;
  std::vector<std::string> notes;
  v1::Overrides overrides = OverridesOf(request);
  std::optional<std::string> driven;
  {
    const v1::Overrides unpinned = overrides;
    const language::Analysis first(request.model(), unpinned, limits,
                                   language::MayLackValue::kAnything);
    if (!first.status().ok()) return FaultOf(request, limits, opens);
    if (absl::Status status = CheckNoInputIsVariable(first.network(), request); !status.ok())
      return status;
    driven = PinInputs(first.flattened().system, request, overrides, notes);
  }
  const std::string opened = opens ? HeadingOf(request.outputs(0)) : "";
  language::Analysis analysis(request.model(), overrides, limits, language::MayLackValue::kNothing,
                              {}, nullptr, nullptr, opened);
  if (!analysis.status().ok()) return analysis.status();
  if (driven) {
    return absl::InvalidArgumentError(
        Cat("the input ", *driven,
            " is driven by a signal or a law, so it has no value to linearise at; "
            "give it a number with ",
            base::Mention("overrides.set"), ", or leave it out of ", base::Mention("inputs")));
  }
  if (opens && (analysis.network().opened.slot == language::kNone ||
                analysis.network().opened.column != language::kNone))
    return absl::InvalidArgumentError(base::Mention("break_at") +
                                      " takes the path of a port, or of one element of an array");
  for (const v1::Problem& each : analysis.run_warnings()) notes.push_back(each.message());
  engine::System system = analysis.TakeSystem();
  absl::Status status = CheckSizes(system, limits);
  if (status.ok()) status = Idealize(system, notes);
  if (!status.ok()) return status;
  const absl::StatusOr<CommonPeriod> period = SortEvents(system, notes);
  if (!period.ok()) return period.status();

  Question question = {.subject = {std::move(system)}, .notes = std::move(notes)};
  Subject& subject = question.subject;
  const engine::System& statics = subject.statics.system;
  if (subject.statics.size() == 0)
    return absl::InvalidArgumentError(
        "the model has no variables, so there is nothing to linearise");
  status = CheckAutonomous(statics, subject.system.variables.size());
  if (!status.ok()) return status;
  auto free = FindInputs(statics, request.free(), base::Mention("free"), limits);
  auto inputs = FindInputs(statics, request.inputs(), base::Mention("inputs"), limits);
  if (!inputs.ok() || !free.ok()) return inputs.ok() ? free.status() : inputs.status();
  question.free = *std::move(free);
  question.inputs = inputs->empty() ? question.free : *std::move(inputs);
  if (request.has_sample_time()) question.sample_time = request.sample_time();
  if (!subject.statics.is_hybrid()) {
    subject.period = *period;
  } else {
    for (const engine::Event& event : statics.events) {
      if (event.every != expr::kNoNode && statics.graph.size(event.every) != expr::kScalar)
        return absl::InvalidArgumentError(
            Cat("a model cannot be linearised if it has an array of periodic events, as ",
                event.path, " is, beside clocks, delays or nonlinear equations"));
    }
  }
  subject.MakePlant(question.inputs, engine);
  status = NameStates(analysis, question);
  status.Update(ReadColumns(request, limits, question));
  if (!status.ok()) return status;
  return question;
}

}  // namespace malkus::control
