#include "server/language/flatten/flatten.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "server/engine/expr/rewrite.h"
#include "server/engine/system/reformulate.h"
#include "server/language/flatten/prediction.h"
#include "server/language/flatten/values.h"
#include "server/language/format.h"

namespace malkus::language {
namespace {

using expr::kNoNode;
using expr::kScalar;
using expr::NodeId;
using expr::Op;
using expr::Shape;
using expr::Value;
using Site = Values::Site;

std::string SizeText(int size) {
  return size == kScalar ? "is a single number" : "has " + Counted(size, "element");
}

bool MatricesDiffer(Shape a, Shape b) {
  return a.length != kScalar && b.length != kScalar && a.rows + b.rows > 0 && a != b;
}

// One attempt, with a guess at the shape of each value that nothing else shapes.
class Flattener {
 public:
  Flattener(const Network& network, std::vector<Shape>& shapes, Diagnostics& diagnostics,
            const KnobOptions* live)
      : network_(network),
        shapes_(shapes),
        diagnostics_(diagnostics),
        graph_(system_.graph),
        values_(network, system_, shapes, diagnostics),
        varied_(network.varied),
        size_(network.instances[0].plan->totals.size) {
    values_.live = live;
    // Checkpoints rely on this order.
    for (const JoinedVariable& variable : network.variables) {
      numbers_.push_back(static_cast<int>(system_.variables.size()));
      if (!At(variable.members[0]).port->is_updated) system_.variables.emplace_back();
    }
  }

  void Run() {
    for (const int slot : network_.order) {
      if (diagnostics_.halted()) return;
      values_.Define(slot, Compute(slot));
    }
    for (int variable = 0; variable < std::ssize(network_.variables); ++variable)
      BuildRate(variable);
    for (const int instance : network_.tree_order) {
      BuildEvents(instance);
      BuildEquations(instance);
      BuildClock(instance);
    }
    BuildRowsWhen();
    BuildColumns();
    // What start values assume ends with the start.
    const std::size_t assumptions = values_.knobs.assumptions.size();
    // Last, so that other start values leave the rest of the graph as it is, node for node. One may
    // read another, which then comes earlier in the order.
    for (const int slot : network_.order) {
      const int variable = At(slot).variable;
      if (variable != kNone && slot == network_.variables[variable].members[0])
        BuildStart(variable);
    }
    values_.knobs.assumptions.resize(assumptions);
    if (IsComplete()) values_.SolveEquations();
  }

  int reshaped() const { return values_.reshaped; }
  std::int64_t work() const { return graph_.node_count() + std::ssize(network_.slots); }

  Flattened Finish() && {
    for (const auto& [instance, prediction] : predictions_) {
      if (prediction.report) prediction.report();
    }
    for (const Values::Fault& fault : values_.faults)
      diagnostics_.Error(fault.place, fault.path, fault.message);
    if (!diagnostics_.halted()) ReformulateStartValues(system_);
    return {std::move(system_), std::move(values_.of_slot), std::move(values_.counts),
            std::move(varied_), std::move(values_.knobs),   std::move(inputs_)};
  }

 private:
  const Slot& At(int slot) const { return network_.slots[slot]; }
  Site SiteOf(int slot) const { return {At(slot).scope, slot}; }
  int CopiesOf(int instance) const { return network_.instances[instance].copies; }
  // 0 outside any copy, or if the count has a fault.
  int CountOf(int instance) const {
    return CopiesOf(instance) == kNone ? 0 : values_.counts[CopiesOf(instance)];
  }
  bool LacksCount(int instance) const {
    return CopiesOf(instance) != kNone && CountOf(instance) == 0;
  }
  std::nullopt_t Fail(int slot, std::string message) {
    return values_.Fail(At(slot).formula->place, SiteOf(slot), std::move(message));
  }
  static int LengthOf(const Formula& formula) {
    return formula.is_array ? static_cast<int>(formula.numbers.size()) : kScalar;
  }

  // Not if an input may still get its value, or after a fault.
  bool IsComplete() const {
    const auto lacks_value = [](const Slot& slot) {
      return slot.is(Port::Kind::kInput) && slot.formula == nullptr && !slot.port->is_optional;
    };
    return !diagnostics_.failed() && values_.faults.empty() && reshaped() == kNone &&
           std::ranges::none_of(network_.slots, lacks_value);
  }

  std::optional<Value> Compute(int number) {
    const Slot& slot = At(number);
    if (slot.kind == Slot::Kind::kCount) return CountCopies(number), std::nullopt;
    if (slot.variable != kNone) return ComputeVariable(number);
    if (slot.kind == Slot::Kind::kFunction || LacksCount(slot.instance)) return std::nullopt;
    if (slot.kind == Slot::Kind::kPort && slot.port->is_unknown) return ComputeUnknown(number);
    if (slot.kind == Slot::Kind::kPort && slot.port->is_move) return ComputeMove(number);
    if (slot.formula == nullptr || !slot.formula->valid) return std::nullopt;
    const bool is_number = !slot.formula->numbers.empty();
    const bool is_start =
        slot.kind == Slot::Kind::kGiven && slot.port->kind == Port::Kind::kVariable;
    if (is_start && is_number) return std::nullopt;
    std::optional<Value> value = is_number && (slot.settable() || slot.kind == Slot::Kind::kGiven)
                                     ? AddParameter(number)
                                     : values_.Build(*slot.formula, SiteOf(number));
    if (value && slot.kind == Slot::Kind::kPort) value = Receive(number, *std::move(value));
    if (value && network_.cut.contains(number)) value = Cut(number, *std::move(value));
    if (value && slot.settable() && values_.live != nullptr)
      value = values_.WithKnob(number, *std::move(value));
    if (value && slot.kind == Slot::Kind::kPort && !is_number && !slot.formula->is_name() &&
        value->node != kNoNode && !slot.port->is_implied) {
      system_.definitions.push_back({network_.PathOf(number), value->node});
    }
    return value;
  }

  bool Varies(const Value& value) const {
    return value.elements.empty()
               ? graph_[value.node].varies
               : std::ranges::any_of(value.elements, [&](NodeId id) { return graph_[id].varies; });
  }

  // What varies becomes a variable that stands still, and a constant becomes a parameter.
  std::optional<Value> Cut(int slot, Value value) {
    if (network_.cut.at(slot) || Varies(value)) {
      return values_.Leaves(slot, value.shape(), [&](std::string path, int size) {
        const NodeId zero = graph_.Broadcast(graph_.Constant(0), size);
        inputs_.push_back(static_cast<int>(system_.variables.size()));
        system_.variables.push_back({std::move(path), size, zero, zero});
        return graph_.State(inputs_.back(), size);
      });
    }
    if (!value.elements.empty() || !At(slot).is(Port::Kind::kInput)) return value;
    auto numbers = values_.Evaluate(value.node, At(slot).formula->place, SiteOf(slot));
    if (!numbers) return std::nullopt;
    system_.parameters.push_back({network_.PathOf(slot), *std::move(numbers)});
    value.node =
        graph_.Parameter(static_cast<int>(system_.parameters.size()) - 1, graph_.size(value.node));
    return value;
  }

  std::optional<Value> ComputeUnknown(int slot) {
    std::optional<Value> guess = Value{graph_.Constant(0)};
    if (At(slot).formula != nullptr) guess = values_.Build(*At(slot).formula, SiteOf(slot));
    if (!guess) return std::nullopt;
    if (Varies(*guess))
      return Fail(slot,
                  "a first guess must be constant, but this depends on time or on a variable");
    const Shape shape = guess->length != kScalar ? guess->shape() : shapes_[slot];
    if (!CountState(slot, std::int64_t{expr::ElementCount(shape.length)} *
                              std::max(CountOf(At(slot).instance), 1)))
      return std::nullopt;
    int element = 0;
    return values_.Leaves(slot, shape, [&](std::string path, int size) {
      const bool is_whole = CopiesOf(At(slot).instance) == kNone;
      return values_.equations.AddUnknown(
          {std::move(path), size,
           is_whole ? guess->node : expr::ElementOf(graph_, *guess, element++)});
    });
  }

  std::optional<Value> ComputeMove(int slot) {
    const int id = At(slot).instance;
    const Instance& instance = network_.instances[id];
    if (!predictions_.contains(id))
      predictions_[id] = BuildPredictor(network_, id, values_, system_, diagnostics_);
    const std::vector<Value>& moves = predictions_.at(id).moves;
    // They are ports in a row.
    const int which = slot - instance.first_port - instance.plan->prediction->moves[0].port;
    return which < std::ssize(moves) ? std::optional(moves[which]) : std::nullopt;
  }

  Value AddParameter(int slot) {
    const Formula& formula = *At(slot).formula;
    system_.parameters.push_back({network_.PathOf(slot), formula.numbers});
    const int parameter = static_cast<int>(system_.parameters.size()) - 1;
    if (formula.varied != kNone) {
      varied_[formula.varied].parameter = parameter;
      values_.varied[parameter] = &varied_[formula.varied];
    }
    return {graph_.Parameter(parameter, LengthOf(formula)), LengthOf(formula), {}, formula.rows};
  }

  // Deals an array, but not a matrix, out to the copies, and applies what the run set for single
  // elements.
  std::optional<Value> Receive(int number, Value value) {
    const Slot& slot = At(number);
    const int copies = CopiesOf(slot.instance);
    const int count = CountOf(slot.instance);
    const bool fed_in =
        CopiesOf(slot.scope) != copies || (slot.instance == copies && slot.is(Port::Kind::kInput));
    const bool stays_whole =
        slot.port->is_whole &&
        std::ranges::count(slot.formula->names, Reference::Kind::kIndex, &Reference::kind) == 0;
    if (fed_in && value.length != kScalar && value.rows == 0 && !stays_whole) {
      if (value.length != count || !value.elements.empty()) {
        return Fail(
            number,
            Cat(slot.formula->is_name() ? Quoted(slot.formula->place.text) : "the array", " has ",
                Counted(value.length, "element"), ", but ", network_.instances[copies].path,
                " has ", count, count == 1 ? " copy" : " copies",
                "; feed in one number for all, or one for each copy"));
      }
      value.length = kScalar;
    }
    const auto elements = network_.set_elements.find(number);
    if (elements == network_.set_elements.end() || elements->second.empty()) return value;
    if (copies != kNone && value.length != kScalar)
      return Fail(number, "this is an array in each copy, so it can only be set whole");
    const auto node =
        WithElements(graph_.Broadcast(value.node, copies == kNone ? value.length : count),
                     value.rows, elements->second);
    return node ? std::optional(Value{*node, value.length, {}, value.rows}) : std::nullopt;
  }

  std::optional<int> FindElement(int element, int column, Shape shape, const Place& place,
                                 int slot) {
    if (const std::optional<int> number = NumberOfElement(element, column, shape)) return number;
    return values_.Fail(place, SiteOf(slot), WhyNoElement(element, column, shape));
  }

  // The array with some elements replaced, the later of two counting.
  std::optional<NodeId> WithElements(NodeId array, int rows, std::span<const Given> givens) {
    // A few replacements cost a node each, whatever the size. Many are cheaper as a new array.
    constexpr std::size_t kFew = 8;
    const int size = graph_.size(array);
    std::vector<NodeId> elements;
    if (givens.size() > kFew && !values_.Spend(size, givens[0].place, SiteOf(givens[0].slot)))
      return std::nullopt;
    for (int i = 0; givens.size() > kFew && i < size; ++i)
      elements.push_back(graph_.Element(array, i));
    for (const Given& given : givens) {
      const std::optional<Value> value = GivenValue(given.slot);
      if (!value) return std::nullopt;
      const std::optional<int> at =
          FindElement(given.element, given.column, {size, rows}, given.place, given.slot);
      if (!at) return std::nullopt;
      if (value->length != kScalar || graph_.size(value->node) != kScalar)
        return Fail(given.slot, "one element takes one number, not an array");
      if (elements.empty()) {
        const NodeId here = graph_.Make(Op::kEqual, {graph_.Index(size), graph_.Constant(*at)});
        array = graph_.Make(Op::kSelect, {here, value->node, array});
      } else {
        elements[*at] = value->node;
      }
    }
    return elements.empty() ? array : graph_.Make(Op::kArray, elements);
  }

  // Start values that are numbers are built only now.
  std::optional<Value> GivenValue(int slot) {
    const Formula& formula = *At(slot).formula;
    if (values_.of_slot[slot] || formula.numbers.empty()) return values_.of_slot[slot];
    if (formula.varied != kNone) return values_.of_slot[slot] = AddParameter(slot);
    return values_.Build(formula, SiteOf(slot));
  }

  void CountCopies(int slot) {
    const std::optional<Value> value = values_.Build(*At(slot).formula, SiteOf(slot));
    if (!value) return;
    if (value->length != kScalar || graph_[value->node].varies) {
      Fail(slot, "the number of copies must be one number that is constant during the run");
      return;
    }
    const auto numbers = values_.Evaluate(value->node, At(slot).formula->place, SiteOf(slot));
    if (!numbers) return;
    // A quotient such as 0.3/0.1 misses its whole number by rounding.
    const double count = std::round(numbers->front());
    if (!(count >= 1) || std::abs(numbers->front() - count) > 1e-12 * count) {
      Fail(slot, Cat("the number of copies must be a whole number from 1, not ", numbers->front()));
      return;
    }
    const double added =
        (count - 1) * static_cast<double>(network_.instances[At(slot).instance].plan->totals.size);
    if (static_cast<double>(size_) + added >
            static_cast<double>(diagnostics_.limits().model_size) ||
        count > 1e9) {
      Fail(slot,
           diagnostics_.OverLimit(
               Limit::kSize,
               Cat("with ", count, " copies, the number of components, variables and outputs")));
      return;
    }
    size_ += static_cast<std::int64_t>(added);
    values_.counts[At(slot).instance] = static_cast<int>(count);
  }

  // From the copies that it is in, else from its start values, else from its rate.
  // In a copy, a start value that is an array of the copy's own gives each copy an array: `own`.
  std::optional<Shape> ShapeOf(int number, Shape& own) {
    const JoinedVariable& variable = network_.variables[number];
    int size = kScalar;
    int rows = 0;
    std::string because;
    const auto agree = [&](int length, const Place& place, int slot, std::string subject) {
      if (length != kScalar && size != kScalar && length != size) {
        values_.Fail(place, SiteOf(slot),
                     Cat(subject, " ", SizeText(length), ", but ", because, " has ", size));
        return false;
      }
      if (size == kScalar) std::tie(size, because) = std::pair(length, std::move(subject));
      return true;
    };
    for (const int member : variable.members) {
      const int instance = At(member).instance;
      if (LacksCount(instance)) return std::nullopt;
      if (CopiesOf(instance) == kNone) continue;
      const Place place = network_.instances[CopiesOf(instance)].as_child->replicate->place;
      if (!agree(CountOf(instance), place, variable.members[0], network_.PathOf(member)))
        return std::nullopt;
    }
    std::vector<Given> starts = variable.starts;
    std::ranges::stable_sort(starts, std::less(), &Given::rank);
    std::optional<int> rank_of_override;
    for (const Given& start : starts) {
      if (start.element != kNone) continue;
      // A run may resize an array, and then the start values that it replaces no longer fit.
      if (rank_of_override && start.rank > *rank_of_override && size != kScalar) break;
      if (start.rank < 0) rank_of_override = start.rank;
      const Formula& formula = *At(start.slot).formula;
      const std::optional<Value>& value = values_.of_slot[start.slot];
      const int length = value ? value->length : LengthOf(formula);
      const bool is_own = value && !value->elements.empty();
      const Shape shape{length, value ? value->rows : formula.rows};
      if (const Shape other = is_own ? own : Shape{size, rows}; MatricesDiffer(shape, other)) {
        return values_.Fail(formula.place, SiteOf(start.slot),
                            Cat("this start value is ", shape.Text(), ", but ",
                                is_own ? "another start value" : because, " is ", other.Text()));
      }
      if (is_own) {
        own = shape;
        continue;
      }
      if (size == kScalar) rows = shape.rows;
      if (length != kScalar && !agree(length, formula.place, start.slot,
                                      size == kScalar ? "another start value" : "this start value"))
        return std::nullopt;
    }
    return size == kScalar ? shapes_[variable.members[0]] : Shape{size, rows};
  }

  bool CountState(int slot, std::int64_t elements) {
    if ((state_size_ += elements) <= diagnostics_.limits().model_size) return true;
    values_.Fail(At(slot).port->place, SiteOf(slot),
                 diagnostics_.OverLimit(Limit::kSize, "the number of variables"));
    return false;
  }

  std::optional<Value> ComputeVariable(int slot) {
    const int number = At(slot).variable;
    const int head = network_.variables[number].members[0];
    if (slot == head) {
      Shape own;
      const std::optional<Shape> shape = ShapeOf(number, own);
      if (!shape || !CountState(slot, std::int64_t{expr::ElementCount(shape->length)} *
                                          expr::ElementCount(own.length)))
        return std::nullopt;
      if (own.length != kScalar && CopiesOf(At(slot).instance) == kNone) {
        return values_.Fail(
            At(slot).port->place, SiteOf(slot),
            "this variable is an array in each copy, so it cannot be joined outside them");
      }
      bool is_first = true;
      const auto make = [&](std::string path, int size) {
        if (At(slot).port->is_updated) return values_.sampling.AddHeld(std::move(path), size);
        if (!std::exchange(is_first, false)) {
          system_.variables.push_back({std::move(path), size});
          return graph_.State(static_cast<int>(system_.variables.size()) - 1, size);
        }
        system_.variables[numbers_[number]] = {std::move(path), size};
        return graph_.State(numbers_[number], size);
      };
      return values_.Leaves(slot, CopiesOf(At(slot).instance) == kNone ? *shape : own, make);
    }
    std::optional<Value> value = values_.of_slot[head];
    if (!value || !value->elements.empty()) return value;
    if (CopiesOf(At(slot).instance) != kNone) return Value{value->node};
    return Value{value->node, graph_.size(value->node), {}, value->rows};
  }

  const Value& LeavesOf(int variable) const {
    return *values_.of_slot[network_.variables[variable].members[0]];
  }

  bool Exists(int variable) const {
    return values_.of_slot[network_.variables[variable].members[0]].has_value();
  }

  // The node of a formula that must give one number for each copy, if it is in one.
  // An array or a matrix must have the shape `wanted`, if either is a matrix.
  std::optional<NodeId> BuildNode(const Formula& formula, const Site& site, Shape wanted = {}) {
    if (LacksCount(site.scope)) return std::nullopt;
    const std::optional<Value> value = values_.Build(formula, site);
    if (!value) return std::nullopt;
    if (MatricesDiffer(value->shape(), wanted)) {
      return values_.Fail(formula.place, site,
                          Cat(network_.PathOf(site.target), " is ", wanted.Text(),
                              ", but this value is ", value->shape().Text()));
    }
    if (CopiesOf(site.scope) == kNone || value->length == kScalar) return value->node;
    return values_.Fail(
        formula.place, site,
        Cat("inside a copy this must be one number, not an array of ", value->length,
            "; choose an element, as in x[index], or feed the array in through `with`"));
  }

  // The nodes, for each of the variable's leaves, of its rate or update or of a value that is set.
  std::optional<std::vector<NodeId>> PartsOfRate(int number, int member) {
    const Value& leaves = LeavesOf(number);
    const Formula& formula = *At(member).formula;
    const std::string noun = At(member).port->is_updated ? "the update " : "the rate ";
    if (leaves.elements.empty() && CopiesOf(At(member).instance) != kNone) {
      const std::optional<NodeId> node = BuildNode(formula, SiteOf(member));
      return node ? std::optional(std::vector{*node}) : std::nullopt;
    }
    const std::optional<Value> value = values_.Build(formula, SiteOf(member));
    if (!value) return std::nullopt;
    if (value->length == kScalar && leaves.elements.empty()) return std::vector{value->node};
    if (value->length == kScalar || value->shape() == leaves.shape())
      return values_.PartsOf(*value, leaves);
    if (leaves.length == kScalar)
      values_.Reshape(network_.variables[number].members[0], value->shape());
    return Fail(member,
                value->rows + leaves.rows > 0
                    ? Cat(noun, "is ", value->shape().Text(), ", but the variable is ",
                          leaves.shape().Text())
                    : Cat(noun, SizeText(value->length), ", but the variable has ", leaves.length));
  }

  void BuildRate(int number) {
    if (!Exists(number)) return;
    const std::vector<NodeId> leaves = values_.PartsOf(LeavesOf(number), LeavesOf(number));
    std::vector<std::vector<NodeId>> shares(leaves.size());
    for (const int member : network_.variables[number].members) {
      const auto parts = At(member).formula == nullptr ? std::nullopt : PartsOfRate(number, member);
      for (std::size_t i = 0; parts && i < leaves.size(); ++i) shares[i].push_back((*parts)[i]);
    }
    const Slot& head = At(network_.variables[number].members[0]);
    for (std::size_t i = 0; const NodeId leaf : leaves) {
      const NodeId sum = graph_.Broadcast(graph_.AddAll(shares[i++]), graph_.size(leaf));
      if (head.port->is_updated) {
        values_.sampling.Update(leaf, network_.instances[head.instance].clock, sum,
                                head.port->place);
      } else {
        system_.variables[graph_[leaf].payload].rate = sum;
      }
    }
  }

  NodeId& StartOf(NodeId leaf) {
    const expr::Node node = graph_[leaf];
    return node.op == Op::kHeld ? system_.held[node.payload].initial
                                : system_.variables[node.payload].initial;
  }

  // Of a variable that is an array in each copy.
  void BuildStarts(const Value& leaves, const JoinedVariable& joined) {
    const std::vector<Given> starts = StartsInForce(joined);
    const int slot = starts.back().slot;
    const std::optional<Value> value = GivenValue(slot);
    if (!value) return;
    if (starts.back().element != kNone ||
        (value->length != kScalar && value->shape() != leaves.shape())) {
      Fail(slot, Cat("this variable is ", leaves.shape().Text(),
                     " in each copy, so it can only be started whole"));
    } else if (Varies(*value)) {
      Fail(slot, "a start value must be constant, but this depends on time or on a variable");
    } else {
      for (int i = 0; const NodeId part : values_.PartsOf(*value, leaves))
        StartOf(leaves.elements[i++]) = part;
    }
  }

  std::optional<NodeId> StartNode(const Given& start) {
    const std::optional<Value> value = GivenValue(start.slot);
    if (!value) return std::nullopt;
    if (!value->elements.empty())
      return Fail(start.slot, "inside a copy this must be one number, not an array");
    if (!graph_[value->node].varies) return value->node;
    expr::NodeMap map;
    const NodeId node =
        expr::Substitute(graph_, value->node, map, [&](NodeId id, std::span<const NodeId>) {
          return graph_[id].op == Op::kInput ? system_.variables[graph_[id].payload].initial
                                             : kNoNode;
        });
    if (graph_[node].varies)
      return Fail(start.slot,
                  "a start value must be constant, but this depends on time or on a variable");
    return node;
  }

  void CheckSameStart(const Given& first, NodeId first_node, const Given& second,
                      NodeId second_node) {
    if (first_node == second_node) return;
    const auto differs = values_.Evaluate(graph_.Make(Op::kNotEqual, {first_node, second_node}),
                                          second.place, SiteOf(second.slot));
    if (!differs || std::ranges::count(*differs, 0.0) == std::ssize(*differs)) return;
    Fail(second.slot,
         Cat("this start value differs from that of ", network_.PathOf(first.slot),
             ", which is the same variable",
             first.rank < 0
                 ? ""
                 : "; make them agree, or give one under `initial` where the two are joined"));
  }

  // The starts come with the one that counts last.
  void CheckSameElements(std::span<const Given> starts) {
    absl::flat_hash_map<std::pair<int, int>, const Given*> chosen;
    for (const Given& start : starts) chosen[{start.element, start.column}] = &start;
    for (const Given& start : starts) {
      const Given& last = *chosen[{start.element, start.column}];
      if (&last == &start || last.rank != start.rank) continue;
      const std::optional<NodeId> one = StartNode(start);
      const std::optional<NodeId> other = StartNode(last);
      if (one && other && graph_.size(*one) == graph_.size(*other))
        CheckSameStart(start, *one, last, *other);
    }
  }

  void BuildStart(int number) {
    if (!Exists(number)) return;
    const JoinedVariable& joined = network_.variables[number];
    const Value leaves = LeavesOf(number);
    if (!leaves.elements.empty()) return BuildStarts(leaves, joined);
    const Given* chosen = ChosenStart(joined);
    const std::optional<NodeId> whole = chosen == nullptr ? graph_.Constant(0) : StartNode(*chosen);
    if (!whole) return;
    std::vector<Given> elements;
    for (const Given& start : StartsInForce(joined)) {
      if (chosen != nullptr && start.slot == chosen->slot) continue;
      const std::optional<NodeId> node = StartNode(start);
      if (node && start.element == kNone) CheckSameStart(*chosen, *whole, start, *node);
      if (node && start.element != kNone) elements.push_back(start);
    }
    CheckSameElements(elements);
    StartOf(leaves.node) =
        WithElements(graph_.Broadcast(*whole, graph_.size(leaves.node)), leaves.rows, elements)
            .value_or(kNoNode);
  }

  void BuildEquations(int instance) {
    const Plan& plan = *network_.instances[instance].plan;
    std::vector<int> unknowns;
    for (int i = 0; i < std::ssize(plan.ports.list); ++i) {
      if (plan.ports.list[i].is_unknown)
        unknowns.push_back(network_.instances[instance].first_port + i);
    }
    if ((unknowns.empty() && plan.equations.empty()) || LacksCount(instance)) return;
    std::vector<Shape> shapes;
    for (const auto& [left, right] : plan.equations) {
      const std::string part = Cat("equations[", shapes.size(), "]");
      const Site site{.scope = instance, .part = part, .is_equation = true};
      const std::optional<Value> a = values_.Build(*left, site);
      const std::optional<Value> b = values_.Build(*right, site);
      if (!a || !b) return;
      if (a->length != kScalar && b->length != kScalar && a->shape() != b->shape()) {
        values_.Fail(
            left->place, site,
            Cat("the left side is ", a->shape().Text(), ", but the right is ", b->shape().Text()));
        return;
      }
      const Shape shape = shapes.emplace_back(a->length != kScalar ? a->shape() : b->shape());
      const std::string path = JoinPath(network_.instances[instance].path, part);
      const bool in_copy = CopiesOf(instance) != kNone;
      for (int i = 0; i < (in_copy ? expr::ElementCount(shape.length) : 1); ++i) {
        const auto side = [&](const Value& x) {
          return in_copy ? expr::ElementOf(graph_, x, i) : x.node;
        };
        const NodeId residual = graph_.Make(Op::kSubtract, {side(*a), side(*b)});
        system_.definitions.push_back({path, residual});
        values_.equations.Add(
            {graph_.Broadcast(residual, in_copy ? CountOf(instance) : shape.length),
             Cat(path, " (", Shortened(left->place.text, 80), ")"), left->place, path});
      }
    }
    CheckBalance(instance, unknowns, shapes);
  }

  // An unknown with no guess to shape it takes the shape of the equation at its place in the list.
  void CheckBalance(int instance, std::span<const int> unknowns, std::span<const Shape> equations) {
    std::int64_t wanted = 0;
    std::int64_t given = 0;
    for (const int slot : unknowns) {
      if (!values_.of_slot[slot]) return;
      wanted += expr::ElementCount(values_.of_slot[slot]->length);
    }
    for (const Shape shape : equations) given += expr::ElementCount(shape.length);
    const Plan& plan = *network_.instances[instance].plan;
    if (wanted == given || plan.incomplete || diagnostics_.failed()) return;
    for (std::size_t i = 0; unknowns.size() == equations.size() && i < unknowns.size(); ++i) {
      if (values_.of_slot[unknowns[i]]->length == kScalar && equations[i].length != kScalar)
        values_.Reshape(unknowns[i], equations[i]);
    }
    values_.Fail(
        wanted > given ? At(unknowns.back()).port->place : plan.equations.back().left->place,
        {.scope = instance, .part = "equations"},
        Cat("there must be as many equations as unknowns, but there ", given == 1 ? "is " : "are ",
            Counted(given, "equation"), " for ", Counted(wanted, "unknown"),
            wanted > std::ssize(unknowns) || given > std::ssize(equations)
                ? ", counting each element"
                : ""));
  }

  void BuildClock(int instance) {
    const Plan& plan = *network_.instances[instance].plan;
    if (plan.period == nullptr) return;
    const Site site{.scope = instance, .part = "clock", .use = Values::Use::kAsConstant};
    const std::optional<NodeId> period = BuildNode(*plan.period, site);
    const std::optional<NodeId> offset =
        plan.offset == nullptr ? graph_.Constant(0) : BuildNode(*plan.offset, site);
    if (!period || !offset) return;
    const int size = std::max(graph_.size(*period), graph_.size(*offset));
    if (size != kScalar && CopiesOf(instance) == kNone) {
      values_.Fail(plan.period->place, site, "a clock's period and offset are single numbers");
      return;
    }
    CheckPeriod(*period, plan.period->place, site);
    const auto is_bad = [](double each) { return !(each >= 0 && std::isfinite(each)); };
    if (plan.offset != nullptr &&
        (graph_[*offset].varies || values_.HasElement(*offset, is_bad, plan.offset->place, site)))
      values_.Fail(plan.offset->place, site,
                   "the offset must be constant during the run, and 0 or more");
    values_.sampling.SetClock(instance,
                              {JoinPath(network_.instances[instance].path, site.part),
                               graph_.Broadcast(*period, size), graph_.Broadcast(*offset, size)});
  }

  void BuildEvents(int instance) {
    const std::vector<EventPlan>& plans = network_.instances[instance].plan->events;
    for (std::size_t i = 0; i < plans.size(); ++i) {
      const EventPlan& plan = plans[i];
      const std::string part = Cat("events[", i, "]");
      const Site site{.scope = instance, .part = part};
      Site of_trigger = site;
      if (plan.periodic) of_trigger.use = Values::Use::kAsConstant;
      const std::optional<NodeId> trigger =
          plan.trigger == nullptr ? std::nullopt : BuildNode(*plan.trigger, of_trigger);
      if (!trigger) continue;
      const v1::Event& written =
          network_.instances[instance].plan->component->events(static_cast<int>(i));
      engine::Event event{.path = JoinPath(network_.instances[instance].path, part),
                          .stop = plan.stop,
                          .at_start = written.at_start(),
                          .is_queued = IsQueued(written),
                          .persists = written.persistent() || !written.has_persistent(),
                          .computes_late = written.values() == v1::EVENT_VALUES_AT_FIRING};
      (plan.periodic ? event.every : event.when) = *trigger;
      if (plan.periodic) CheckPeriod(*trigger, plan.trigger->place, site);
      Site of_values = site;
      NodeId firings = kNoNode;
      of_values.firings = [&] {
        // A queued event may be triggered again before it fires, so a count would repeat.
        if (event.is_queued) return graph_.Broadcast(graph_.Time(), graph_.size(*trigger));
        if (firings == kNoNode) firings = CountFirings(event, graph_.size(*trigger));
        return firings;
      };
      for (const EventPlan::Assignment& assignment : plan.set)
        Assign(assignment, graph_.size(*trigger), of_values, event);
      if (event.is_queued && !plan.periodic) BuildQueueing(plan, of_values, event);
      system_.events.push_back(std::move(event));
    }
  }

  void BuildQueueing(const EventPlan& plan, Site site, engine::Event& event) {
    const int size = graph_.size(event.when);
    engine::Event scaled;
    for (const EventPlan::Assignment& each : plan.scale) Assign(each, size, site, scaled);
    event.scale = std::move(scaled.set);
    const auto build = [&](const Formula* formula) {
      const std::optional<NodeId> node =
          formula == nullptr ? std::nullopt : BuildNode(*formula, site);
      if (!node || graph_.size(*node) == kScalar || graph_.size(*node) == size)
        return node.value_or(kNoNode);
      values_.Fail(
          formula->place, site,
          Cat("this ", SizeText(graph_.size(*node)), ", but the event's trigger ", SizeText(size)));
      return kNoNode;
    };
    event.delay = build(plan.delay);
    if (event.delay != kNoNode && graph_.AsConstant(event.delay).value_or(0) < 0)
      values_.Fail(plan.delay->place, site, "an event's delay cannot be negative");
    event.priority = build(plan.priority);
    if (event.priority == kNoNode) return;
    site.firings = [&] { return graph_.Broadcast(graph_.Constant(0), size); };
    event.lot = values_.Draw(/*normal=*/false, plan.priority->place, site).value_or(kNoNode);
  }

  // In a variable that no path leads to.
  NodeId CountFirings(engine::Event& event, int size) {
    const int number = static_cast<int>(system_.variables.size());
    const NodeId zero = graph_.Broadcast(graph_.Constant(0), size);
    system_.variables.push_back({"the firings of " + event.path, size, zero, zero});
    event.set.push_back(
        {number, graph_.Make(Op::kAdd, {graph_.State(number, size), graph_.Constant(1)})});
    return graph_.State(number, size);
  }

  void BuildRowsWhen() {
    if (network_.rows_when == nullptr) return;
    if (const std::optional<NodeId> when = BuildNode(*network_.rows_when, {.part = kRowsWhen})) {
      system_.events.push_back({.path = kRowsWhen, .when = *when, .records = true});
    }
  }

  void CheckPeriod(NodeId period, const Place& place, const Site& site) {
    if (graph_[period].varies) {
      values_.Fail(place, site, "the period must be constant during the run");
      return;
    }
    // Each run checks its own.
    if (diagnostics_.halted() || values_.ReadsVaried(period, place, site)) return;
    for (const double each :
         values_.Evaluate(period, place, site).value_or(std::vector<double>())) {
      if (!(each > 0) || std::isinf(each))
        values_.Fail(place, site, Cat("the period must be above 0 and finite, not ", each));
    }
  }

  void Assign(const EventPlan::Assignment& assignment, int event_size, Site site,
              engine::Event& event) {
    const int slot = site.target = network_.SlotOf(assignment.variable, site.scope);
    const bool exists = slot != kNone && Exists(At(slot).variable);
    if (exists && At(slot).port->is_updated) {
      values_.Fail(assignment.formula->place, site,
                   Cat("only its update can change ", network_.PathOf(slot), ", which is sampled"));
      return;
    }
    if (exists && !LeavesOf(At(slot).variable).elements.empty())
      return AssignElements(*assignment.formula, slot, site, event);
    const std::optional<NodeId> value = BuildNode(
        *assignment.formula, site, exists ? LeavesOf(At(slot).variable).shape() : Shape{});
    if (!value || !exists) return;
    const int variable_size = graph_.size(LeavesOf(At(slot).variable).node);
    const int size = variable_size == kScalar ? event_size : variable_size;
    const bool value_fits = graph_.size(*value) == kScalar || graph_.size(*value) == size;
    if (value_fits && (event_size == kScalar || event_size == size)) {
      return event.set.push_back({numbers_[At(slot).variable], graph_.Broadcast(*value, size)});
    }
    values_.Fail(assignment.formula->place, site,
                 Cat(network_.PathOf(slot), " ", SizeText(variable_size), ", but ",
                     value_fits ? "the event's trigger " : "this value ",
                     SizeText(value_fits ? event_size : graph_.size(*value))));
  }

  // Of a variable that is an array in each copy.
  void AssignElements(const Formula& formula, int slot, const Site& site, engine::Event& event) {
    const Value& leaves = LeavesOf(At(slot).variable);
    const std::optional<Value> value = values_.Build(formula, site);
    if (!value) return;
    if (CopiesOf(site.scope) == kNone ||
        (value->length != kScalar && value->shape() != leaves.shape())) {
      values_.Fail(formula.place, site,
                   Cat(network_.PathOf(slot), " is ", leaves.shape().Text(),
                       " in each copy, and only such a value of that copy's can be set"));
      return;
    }
    for (int i = 0; const NodeId part : values_.PartsOf(*value, leaves))
      event.set.push_back({static_cast<int>(graph_[leaves.elements[i++]].payload), part});
  }

  // A matrix gives a column for each element, and so does an array in each copy.
  std::vector<engine::Named> ColumnsOf(const Column& column) {
    const auto& [name, target, place, formula] = column;
    if (formula != nullptr) {
      const std::optional<NodeId> node = BuildNode(*formula, {.part = "record"});
      return node ? std::vector<engine::Named>{{name, *node}} : std::vector<engine::Named>();
    }
    if (target.slot == kNone) return {{name, graph_.Time()}};
    const Site site{.part = "record"};
    const int copies = CopiesOf(At(target.slot).instance);
    const std::optional<Value>& own = values_.of_slot[target.slot];
    const bool is_nested = copies != kNone && own && own->length != kScalar &&
                           At(target.slot).variable != kNone && target.element == kNone;
    const std::optional<Value> value = is_nested ? own : values_.Read(target.slot, 0, place, site);
    if (!value) return {};
    if (target.element != kNone) {
      const auto element =
          FindElement(target.element, target.column, value->shape(), place, target.slot);
      if (!element) return {};
      return {{name, graph_.Element(value->node, *element)}};
    }
    if (value->rows == 0 && !is_nested) return {{name, value->node}};
    std::vector<engine::Named> columns;
    if (!values_.Spend(value->length, place, site)) return {};
    for (int i = 0; i < value->length; ++i) {
      columns.push_back({value->rows == 0
                             ? Cat(name, "[", i, "]")
                             : Cat(name, "[", i / value->columns(), ",", i % value->columns(), "]"),
                         expr::ElementOf(graph_, *value, i)});
    }
    return columns;
  }

  void BuildColumns() {
    std::int64_t total = 0;
    for (const Column& column : network_.columns) {
      for (engine::Named& each : ColumnsOf(column)) {
        total += expr::ElementCount(graph_.size(each.node));
        system_.columns.push_back(std::move(each));
      }
      if (total > diagnostics_.limits().model_size) {
        values_.Fail(column.place, {.part = "record"},
                     diagnostics_.OverLimit(Limit::kSize, "the number of columns"));
        return;
      }
    }
  }

  const Network& network_;
  std::vector<Shape>& shapes_;
  Diagnostics& diagnostics_;
  engine::System system_;
  expr::Graph& graph_;
  Values values_;
  std::vector<VariedParameter> varied_;
  std::vector<int> inputs_;
  std::int64_t size_;
  std::int64_t state_size_ = 0;
  std::map<int, Prediction> predictions_;  // By instance.
  std::vector<int> numbers_;  // The system's, for each of the network's variables that has a rate.
};

}  // namespace

// A variable whose rate turns out to be an array is an array, and so may make others' rates arrays.
// Each attempt sizes at least one more, and most models need only the first.
Flattened Flatten(const Network& network, Diagnostics& diagnostics, const KnobOptions* live) {
  std::vector<Shape> shapes(network.slots.size());
  for (std::int64_t work = 0;;) {
    Flattener flattener(network, shapes, diagnostics, live);
    flattener.Run();
    if (flattener.reshaped() == kNone || diagnostics.halted()) return std::move(flattener).Finish();
    work += flattener.work() + network.instances[0].plan->totals.nodes;
    if (work <= 2 * diagnostics.limits().expression_nodes) continue;
    const int slot = flattener.reshaped();
    diagnostics.Error(
        network.slots[slot].port->place, network.PathOf(slot),
        diagnostics.OverLimit(Limit::kNodes, "the work of finding which variables are arrays") +
            "; give them arrays as start values");
    return {};
  }
}

std::optional<int> NumberOfElement(int element, int column, Shape shape) {
  const int columns = shape.rows == 0 ? 1 : shape.length / shape.rows;
  if ((column != kNone) != (shape.rows > 0) || element >= shape.length / columns ||
      column >= columns)
    return std::nullopt;
  return element * columns + std::max(column, 0);
}

std::string WhyNoElement(int element, int column, Shape shape) {
  if (shape.length == kScalar) return "this is a single number, not an array, so it takes no index";
  if (shape.rows > 0) {
    return Cat("this is ", shape.Text(), ", with the elements [0,0] to [", shape.rows - 1, ",",
               shape.length / shape.rows - 1, "]");
  }
  if (column != kNone) return "this is an array, not a matrix, so it takes one index";
  return Cat("there is no element ", element, "; it has the elements 0 to ", shape.length - 1);
}

const Given* ChosenStart(const JoinedVariable& variable) {
  const Given* chosen = nullptr;
  for (const Given& start : variable.starts) {
    if (start.element == kNone && (chosen == nullptr || start.rank < chosen->rank)) chosen = &start;
  }
  return chosen;
}

std::vector<Given> StartsInForce(const JoinedVariable& variable) {
  std::vector<Given> starts = variable.starts;
  if (const Given* chosen = ChosenStart(variable)) {
    std::erase_if(starts, [chosen](const Given& start) { return start.rank > chosen->rank; });
  }
  std::ranges::stable_sort(starts, std::greater(), &Given::rank);
  return starts;
}

}  // namespace malkus::language
