#include "server/io/export/fmu/interface.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "server/base/poll.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/expr.h"
#include "server/engine/expr/rewrite.h"
#include "server/io/export/fmu/labels.h"
#include "server/io/export/fmu/xml.h"
#include "server/language/flatten/values.h"

namespace malkus::exporter {
namespace {

using expr::Cat;
using expr::NodeId;
using expr::Op;
using FmuKind = FmuVariable::Kind;

// Each takes a few hundred bytes of XML.
constexpr std::int64_t kMostFmuVariables = 500'000;
// What the outputs read is listed until it has taken this many nodes and references. Without the
// list an importer assumes the worst, so nothing becomes wrong.
constexpr std::int64_t kMostWorkOnReads = 1'000'000;

// Whether any element passes a test that sees only its sign, and whether it is finite.
expr::Expr AnyPasses(expr::Expr x, bool (*test)(double)) {
  const expr::Expr zero = x.Literal(0);
  const expr::Expr largest = x.Literal(std::numeric_limits<double>::max());
  const auto answer = [&](double sample) { return x.Literal(test(sample) ? 1 : 0); };
  const expr::Expr passes = Select(
      Call(Op::kLess, largest, Abs(x)), answer(std::numeric_limits<double>::infinity()),
      Select(IsNegative(x), answer(-1), Select(Call(Op::kLess, zero, x), answer(1), answer(0))));
  return Call(Op::kLess, zero, Call(Op::kSum, passes));
}

class InterfaceMaker {
 public:
  explicit InterfaceMaker(const language::Analysis& analysis)
      : network_(analysis.network()), knobs_(analysis.flattened().knobs), labels_(network_) {
    made_.system = analysis.flattened().system;
    for (const language::Knob& knob : knobs_.list) {
      if (knob.start_of == expr::kNoNode) continue;
      made_.starts.push_back(knob);
      starts_of_[knob.parameter] = knob.start_of;
    }
  }

  FmuInterface Run() && {
    made_.variables.emplace_back();
    FindConstants();
    AddKnobs();
    AddConditions();
    AddStates();
    AddOutputs();
    NameAll();
    return std::move(made_);
  }

 private:
  int next_reference() const { return static_cast<int>(made_.variables.size()); }

  // The parameters that a constant reads, also through start().
  std::vector<int> ParametersOf(NodeId node) const {
    std::vector<int> parameters;
    for (std::vector<NodeId> roots = {node}; !roots.empty();) {
      for (const NodeId id : NodesNeededBy(graph_, std::exchange(roots, {}))) {
        base::Poll();
        if (graph_[id].op != Op::kParameter) continue;
        const int parameter = parameters.emplace_back(static_cast<int>(graph_[id].payload));
        if (starts_of_.contains(parameter)) roots.push_back(starts_of_.at(parameter));
      }
    }
    return parameters;
  }

  // Flattening has built on their very values. It has only checked the period of an event.
  void FindConstants() {
    absl::flat_hash_map<NodeId, int> periods;
    for (const engine::Event& event : made_.system.events) ++periods[event.every];
    for (const language::Assumption& each : knobs_.assumptions) {
      if (each.test != nullptr || periods[each.node]-- > 0) continue;
      for (const int parameter : ParametersOf(each.node)) constants_.insert(parameter);
    }
  }

  void AddKnobs() {
    for (const FmuKind kind : {FmuKind::kInput, FmuKind::kParameter, FmuKind::kConstant}) {
      if (kind == FmuKind::kParameter) made_.parameters = next_reference();
      if (kind == FmuKind::kConstant) made_.constants = next_reference();
      for (int number = 0; number < std::ssize(network_.slots); ++number) {
        const language::Slot& slot = network_.slots[number];
        const bool is_input = slot.instance == 0 && slot.is(language::Port::Kind::kInput);
        const auto found = knobs_.of_slot.find(number);
        if (found == knobs_.of_slot.end()) {
          if (kind == FmuKind::kInput && is_input && slot.origin != language::Origin::kRun)
            made_.built_in.push_back(network_.PathOf(number));
          continue;
        }
        const language::Knob& knob = knobs_.list[found->second];
        if (kind == (constants_.contains(knob.parameter) ? FmuKind::kConstant
                     : is_input                          ? FmuKind::kInput
                                                         : FmuKind::kParameter))
          AddKnob(kind, knob, number);
      }
    }
  }

  void AddKnob(FmuKind kind, const language::Knob& knob, int slot) {
    made_.knobs.push_back({knob.parameter, next_reference()});
    if (kind == FmuKind::kInput) made_.inputs.push_back(knob.parameter);
    if (kind != FmuKind::kConstant) settable_.insert(knob.parameter);
    const int columns = knob.shape.rows == 0 ? 0 : knob.shape.length / knob.shape.rows;
    for (int i = 0; const double value : made_.system.parameters[knob.parameter].values) {
      Add(kind,
          columns == 0 ? engine::ElementPath(knob.path, knob.shape.length, i)
                       : Cat(knob.path, "[", i / columns, ",", i % columns, "]"),
          slot)
          .start = value;
      same_as_[{graph_.Parameter(knob.parameter, knob.shape.length), i++}] = next_reference() - 1;
    }
  }

  FmuVariable& Add(FmuKind kind, std::string_view name, int slot) {
    base::Poll();
    return made_.variables.emplace_back(FmuVariable{.kind = kind,
                                                    .reference = next_reference(),
                                                    .name = XmlLine(name),
                                                    .description = labels_.Description(slot),
                                                    .unit = XmlLine(labels_.Unit(slot))});
  }

  void AddConditions() {
    constexpr std::size_t kLongestList = 150;
    absl::flat_hash_set<NodeId> seen;
    for (const language::Assumption& each : knobs_.assumptions) {
      if (each.test == nullptr) continue;
      const expr::Expr any = AnyPasses({&graph_, each.node}, each.test);
      const NodeId holds = std::ranges::any_of(each.values, each.test) ? any : 1.0 - any;
      if (!seen.insert(holds).second) continue;
      std::string knobs;
      for (const int parameter : ParametersOf(each.node)) {
        if (!settable_.contains(parameter) || knobs.size() > kLongestList) continue;
        knobs += Cat(knobs.empty() ? "" : ", ", made_.system.parameters[parameter].path);
      }
      if (!knobs.empty()) made_.conditions.push_back({holds, std::move(knobs)});
    }
  }

  // The first slots of the variables whose start values others are computed from.
  absl::flat_hash_set<int> SourcesOfStarts() const {
    absl::flat_hash_set<int> seen;
    absl::flat_hash_set<int> sources;
    std::vector<int> pending;
    for (const language::JoinedVariable& variable : network_.variables) {
      for (const language::Given& start : StartsInForce(variable)) pending.push_back(start.slot);
    }
    while (!pending.empty()) {
      base::Poll();
      const int slot = pending.back();
      pending.pop_back();
      if (!seen.insert(slot).second) continue;
      if (const int variable = network_.slots[slot].variable; variable != language::kNone) {
        sources.insert(network_.variables[variable].members[0]);
      } else {
        network_.AppendReads(slot, pending);
      }
    }
    return sources;
  }

  // A start value can be set if no knob decides it, and it decides no other.
  void AddStates() {
    const engine::System& system = made_.system;
    absl::flat_hash_map<std::string, int> slots;
    for (const language::JoinedVariable& each : network_.variables)
      slots[network_.PathOf(each.members[0])] = each.members[0];
    const absl::flat_hash_set<int> sources = SourcesOfStarts();
    const std::vector<NodeId> starts = OfEachVariable(system, &engine::Variable::initial);
    const expr::NodeSet computed = Dependents(graph_, starts, [&](NodeId id) {
      const int number = static_cast<int>(graph_[id].payload);
      return graph_[id].op == Op::kParameter &&
             (settable_.contains(number) || starts_of_.contains(number));
    });
    expr::Evaluator values(graph_, starts);
    values.Evaluate(
        [&](const expr::Node& leaf) { return language::ParameterValues(system, leaf); });
    made_.states = next_reference();
    for (int number = 0; const engine::Variable& each : system.variables) {
      const auto found = slots.find(each.path.substr(0, each.path.find('[')));
      const int slot = found == slots.end() ? language::kNone : found->second;
      const bool is_given = !computed.contains(each.initial) && !sources.contains(slot);
      const NodeId leaf = graph_.State(number++, each.size);
      for (int i = 0; i < expr::ElementCount(each.size); ++i) {
        FmuVariable& state =
            Add(FmuKind::kState, engine::ElementPath(each.path, each.size, i), slot);
        if (is_given) state.start = values[each.initial][i];
        same_as_[{leaf, i}] = state.reference;
      }
    }
    made_.rates = next_reference();
    for (int state = made_.states; state < made_.rates; ++state)
      Add(FmuKind::kRate, "", language::kNone);
  }

  // Nothing if it reads more than the time, knobs and states, or if a slide could change it.
  std::optional<std::vector<int>> ReadsOf(NodeId node) {
    if (work_on_reads_ > kMostWorkOnReads) return std::nullopt;
    std::vector<int> reads;
    const std::vector<NodeId> needed = NodesNeededBy(graph_, {&node, 1});
    work_on_reads_ += std::ssize(needed);
    for (const NodeId id : needed) {
      const expr::Node each = graph_[id];
      const auto first = same_as_.find({id, 0});
      if (each.op == Op::kTime) {
        reads.push_back(0);
      } else if (first != same_as_.end()) {
        for (int i = 0; i < expr::ElementCount(each.size); ++i) reads.push_back(first->second + i);
      } else if (each.varies && (IsLeaf(each.op) || JumpsOrKinks(each.op))) {
        return std::nullopt;
      }
    }
    work_on_reads_ += std::ssize(reads) * expr::ElementCount(graph_.size(node));
    if (work_on_reads_ > kMostWorkOnReads) return std::nullopt;
    std::ranges::sort(reads);
    return reads;
  }

  // The knob or state that an element of a node is, or null.
  FmuVariable* SameAs(NodeId node, int element) {
    const bool is_element = graph_[node].op == Op::kElement;
    const auto found = same_as_.find(
        is_element ? std::pair(graph_.operand(node, 0), static_cast<int>(graph_[node].payload))
                   : std::pair(node, element));
    return found == same_as_.end() ? nullptr : &made_.variables[found->second];
  }

  void AddOutputs() {
    absl::flat_hash_map<std::string, int> slots;
    for (const language::Column& each : network_.columns) slots[each.name] = each.target.slot;
    std::vector<NodeId> nodes;
    for (const engine::Named& column : made_.system.columns) nodes.push_back(column.node);
    const absl::flat_hash_set<std::int64_t> inputs(made_.inputs.begin(), made_.inputs.end());
    const expr::NodeSet flowing = Dependents(graph_, nodes, [&](NodeId id) {
      const expr::Node node = graph_[id];
      return node.op == Op::kParameter ? inputs.contains(node.payload)
                                       : IsLeaf(node.op) && node.varies && node.op != Op::kHeld;
    });
    absl::flat_hash_set<std::pair<std::string, NodeId>> seen;
    int reference = made_.outputs = next_reference();
    for (const auto& [name, node] : made_.system.columns) {
      const int size = graph_.size(node);
      const int first = std::exchange(reference, reference + expr::ElementCount(size));
      if (!seen.emplace(name, node).second) continue;
      auto slot = slots.find(name);
      if (slot == slots.end()) slot = slots.find(name.substr(0, name.find('[')));
      const std::optional<std::vector<int>> reads = SameAs(node, 0) ? std::nullopt : ReadsOf(node);
      for (int i = 0; i < expr::ElementCount(size); ++i) {
        const std::string path = engine::ElementPath(name, size, i);
        FmuVariable* const same = SameAs(node, i);
        if (same != nullptr && same->name == path) {
          same->is_output = same->kind == FmuKind::kState;
          same->reads.emplace();
          continue;
        }
        auto own_reads = same == nullptr ? reads : std::vector{same->reference};
        FmuVariable& output =
            Add(FmuKind::kFormula, path, slot == slots.end() ? language::kNone : slot->second);
        output.reference = first + i;
        output.is_output = true;
        output.is_discrete = !flowing.contains(node);
        output.reads = std::move(own_reads);
      }
    }
    made_.end = reference;
  }

  // Of two with one name, an output keeps it, and then the model's own before the FMU's.
  void NameAll() {
    absl::flat_hash_set<std::string> taken;
    const auto name = [&](FmuVariable& variable, const std::string& wanted) {
      base::Poll();
      variable.name = wanted;
      if (!taken.insert(wanted).second) taken.insert(variable.name += Cat(" ", variable.reference));
    };
    for (const bool outputs : {true, false}) {
      for (FmuVariable& each : made_.variables) {
        if (each.is_output == outputs && each.kind != FmuKind::kTime && each.kind != FmuKind::kRate)
          name(each, std::string(each.name));
      }
    }
    name(made_.variables[0], taken.contains("time") ? "t" : "time");
    for (int i = 0; i < made_.rates - made_.states; ++i) {
      name(made_.variables[made_.rates + i],
           Cat("der(", made_.variables[made_.states + i].name, ")"));
    }
  }

  const language::Network& network_;
  const language::Knobs& knobs_;
  const PortLabels labels_;
  FmuInterface made_;
  expr::Graph& graph_ = made_.system.graph;
  // These three by the number of the parameter.
  absl::flat_hash_set<int> constants_;
  absl::flat_hash_set<int> settable_;
  absl::flat_hash_map<int, NodeId> starts_of_;
  absl::flat_hash_map<std::pair<NodeId, int>, int> same_as_;  // A leaf's element has a reference.
  std::int64_t work_on_reads_ = 0;
};

}  // namespace

absl::StatusOr<FmuInterface> InterfaceOf(const language::Analysis& analysis) {
  const engine::System& system = analysis.flattened().system;
  std::int64_t count = 0;
  for (const engine::Parameter& each : system.parameters) count += std::ssize(each.values);
  for (const engine::Variable& each : system.variables) count += 2L * expr::ElementCount(each.size);
  for (const engine::Named& each : system.columns)
    count += expr::ElementCount(system.graph.size(each.node));
  if (count > kMostFmuVariables) {
    return absl::InvalidArgumentError(
        Cat("an FMU lists at most ", kMostFmuVariables,
            " parameters, states, rates and outputs, and this one would have ", count));
  }
  return InterfaceMaker(analysis).Run();
}

}  // namespace malkus::exporter
