#include "server/language/flatten/flatten.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/engine/system/reformulate.h"
#include "server/language/flatten/values.h"

namespace malkus::language {
namespace {

using expr::kNoNode;
using expr::kScalar;
using expr::NodeId;
using expr::Op;
using expr::Value;
using Site = Values::Site;

std::string SizeText(int size) {
  return size == kScalar ? "is a single number" : "has " + Counted(size, "element");
}

// One attempt, with a guess at the size of each variable that nothing else sizes.
class Flattener {
 public:
  Flattener(const Network& network, std::vector<int>& sizes_of_rates, Diagnostics& diagnostics)
      : network_(network),
        sizes_of_rates_(sizes_of_rates),
        diagnostics_(diagnostics),
        graph_(system_.graph),
        values_(network, system_, diagnostics),
        varied_(network.varied_count),
        size_(network.instances[0].plan->totals.size) {
    system_.variables.resize(network.variables.size());
  }

  void Run() {
    for (const int slot : network_.order) {
      if (diagnostics_.halted()) return;
      Compute(slot);
    }
    for (int variable = 0; variable < std::ssize(network_.variables); ++variable)
      BuildRate(variable);
    for (const int instance : network_.tree_order) BuildEvents(instance);
    BuildRowsWhen();
    BuildColumns();
    // Last, so that other start values leave the rest of the graph as it is, node for node.
    for (int variable = 0; variable < std::ssize(network_.variables); ++variable)
      BuildStart(variable);
  }

  // A variable that was taken for a scalar, though its rate is an array, or kNone.
  int resized() const { return resized_; }
  std::int64_t work() const { return graph_.node_count() + std::ssize(network_.slots); }

  Flattened Finish() && {
    for (const Values::Fault& fault : values_.faults)
      diagnostics_.Error(fault.place, fault.path, fault.message);
    if (!diagnostics_.halted()) ReformulateStartValues(system_);
    return {std::move(system_), std::move(values_.of_slot), std::move(values_.counts),
            std::move(varied_)};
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

  void Compute(int number) {
    const Slot& slot = At(number);
    if (slot.kind == Slot::Kind::kCount) return CountCopies(number);
    if (slot.variable != kNone) return ComputeVariable(number);
    if (slot.kind == Slot::Kind::kFunction || slot.formula == nullptr || !slot.formula->valid ||
        LacksCount(slot.instance))
      return;
    const bool is_number = !slot.formula->numbers.empty();
    const bool is_start =
        slot.kind == Slot::Kind::kGiven && slot.port->kind == Port::Kind::kVariable;
    if (is_start && is_number) return;
    std::optional<Value> value = is_number && (slot.settable() || slot.kind == Slot::Kind::kGiven)
                                     ? AddParameter(number)
                                     : values_.Build(*slot.formula, SiteOf(number));
    if (value && slot.kind == Slot::Kind::kPort) value = Receive(number, *std::move(value));
    if (value && slot.kind == Slot::Kind::kPort && !is_number && !slot.formula->is_name() &&
        value->node != kNoNode) {
      system_.definitions.push_back({network_.PathOf(number), value->node});
    }
    values_.of_slot[number] = std::move(value);
  }

  Value AddParameter(int slot) {
    const Formula& formula = *At(slot).formula;
    system_.parameters.push_back({network_.PathOf(slot), formula.numbers});
    const int parameter = static_cast<int>(system_.parameters.size()) - 1;
    if (formula.varied != kNone) {
      varied_[formula.varied].parameter = parameter;
      values_.varied[parameter] = &varied_[formula.varied];
    }
    return {graph_.Parameter(parameter, LengthOf(formula)), LengthOf(formula)};
  }

  // Deals an array out to the copies, and applies what the run set for single elements.
  std::optional<Value> Receive(int number, Value value) {
    const Slot& slot = At(number);
    const int copies = CopiesOf(slot.instance);
    const int count = CountOf(slot.instance);
    const bool fed_in =
        CopiesOf(slot.scope) != copies || (slot.instance == copies && slot.is(Port::Kind::kInput));
    if (fed_in && value.length != kScalar) {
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
    const auto node = WithElements(
        graph_.Broadcast(value.node, copies == kNone ? value.length : count), elements->second);
    return node ? std::optional(Value{*node, value.length}) : std::nullopt;
  }

  bool HasElement(int element, int size, const Place& place, int slot) {
    if (element < size) return true;
    values_.Fail(place, SiteOf(slot),
                 size == kScalar ? "this is a single number, not an array, so it takes no index"
                                 : Cat("there is no element ", element,
                                       "; it has the elements 0 to ", size - 1));
    return false;
  }

  // The array with some elements replaced, the later of two counting.
  std::optional<NodeId> WithElements(NodeId array, std::span<const Given> givens) {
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
      if (!value || !HasElement(given.element, size, given.place, given.slot)) return std::nullopt;
      if (value->length != kScalar || graph_.size(value->node) != kScalar)
        return Fail(given.slot, "one element takes one number, not an array");
      if (elements.empty()) {
        const NodeId here =
            graph_.Make(Op::kEqual, {graph_.Index(size), graph_.Constant(given.element)});
        array = graph_.Make(Op::kSelect, {here, value->node, array});
      } else {
        elements[given.element] = value->node;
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
  std::optional<int> SizeOf(int number) {
    const JoinedVariable& variable = network_.variables[number];
    int size = kScalar;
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
      if (length != kScalar && !agree(length, formula.place, start.slot,
                                      size == kScalar ? "another start value" : "this start value"))
        return std::nullopt;
    }
    return size == kScalar ? sizes_of_rates_[number] : size;
  }

  void ComputeVariable(int slot) {
    const int number = At(slot).variable;
    const int head = network_.variables[number].members[0];
    engine::Variable& variable = system_.variables[number];
    if (slot == head) {
      const std::optional<int> size = SizeOf(number);
      if (!size) return;
      variable = {network_.PathOf(slot), *size};
      if ((state_size_ += expr::ElementCount(*size)) > diagnostics_.limits().model_size) {
        values_.Fail(At(slot).port->place, SiteOf(slot),
                     diagnostics_.OverLimit(Limit::kSize, "the number of variables"));
      }
    } else if (!values_.of_slot[head]) {
      return;
    }
    values_.of_slot[slot] = Value{graph_.State(number, variable.size),
                                  CopiesOf(At(slot).instance) == kNone ? variable.size : kScalar};
  }

  bool Exists(int variable) const {
    return values_.of_slot[network_.variables[variable].members[0]].has_value();
  }

  // The node of a formula that must give one number for each copy, if it is in one.
  std::optional<NodeId> BuildNode(const Formula& formula, const Site& site) {
    if (LacksCount(site.scope)) return std::nullopt;
    const std::optional<Value> value = values_.Build(formula, site);
    if (!value) return std::nullopt;
    if (CopiesOf(site.scope) == kNone || value->length == kScalar) return value->node;
    return values_.Fail(
        formula.place, site,
        Cat("inside a copy this must be one number, not an array of ", value->length,
            "; choose an element, as in x[index], or feed the array in through `with`"));
  }

  void BuildRate(int number) {
    if (!Exists(number)) return;
    engine::Variable& variable = system_.variables[number];
    std::vector<NodeId> shares;
    for (const int member : network_.variables[number].members) {
      if (At(member).formula == nullptr) continue;
      const std::optional<NodeId> share = BuildNode(*At(member).formula, SiteOf(member));
      if (!share) continue;
      const int size = graph_.size(*share);
      if (size == kScalar || size == variable.size) {
        shares.push_back(*share);
      } else if (variable.size == kScalar) {
        sizes_of_rates_[number] = size;
        resized_ = number;
      } else {
        Fail(member, Cat("the rate ", SizeText(size), ", but the variable has ", variable.size));
      }
    }
    variable.rate = graph_.Broadcast(graph_.AddAll(shares), variable.size);
  }

  std::optional<NodeId> StartNode(const Given& start) {
    const std::optional<Value> value = GivenValue(start.slot);
    if (!value) return std::nullopt;
    if (!value->elements.empty())
      return Fail(start.slot, "inside a copy this must be one number, not an array");
    if (graph_[value->node].varies)
      return Fail(start.slot,
                  "a start value must be constant, but this depends on time or on a variable");
    return value->node;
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
    absl::flat_hash_map<int, const Given*> chosen;
    for (const Given& start : starts) chosen[start.element] = &start;
    for (const Given& start : starts) {
      const Given& last = *chosen[start.element];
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
    engine::Variable& variable = system_.variables[number];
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
    variable.initial =
        WithElements(graph_.Broadcast(*whole, variable.size), elements).value_or(kNoNode);
  }

  void BuildEvents(int instance) {
    const std::vector<EventPlan>& plans = network_.instances[instance].plan->events;
    for (std::size_t i = 0; i < plans.size(); ++i) {
      const EventPlan& plan = plans[i];
      const std::string part = Cat("events[", i, "]");
      const Site site{.scope = instance, .part = part};
      const std::optional<NodeId> trigger =
          plan.trigger == nullptr ? std::nullopt : BuildNode(*plan.trigger, site);
      if (!trigger) continue;
      engine::Event event{.path = JoinPath(network_.instances[instance].path, part),
                          .stop = plan.stop};
      (plan.periodic ? event.every : event.when) = *trigger;
      if (plan.periodic) CheckPeriod(*trigger, plan.trigger->place, site);
      for (const EventPlan::Assignment& assignment : plan.set)
        Assign(assignment, graph_.size(*trigger), site, event);
      system_.events.push_back(std::move(event));
    }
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

  void Assign(const EventPlan::Assignment& assignment, int event_size, const Site& site,
              engine::Event& event) {
    const std::optional<NodeId> value = BuildNode(*assignment.formula, site);
    const int slot = network_.SlotOf(assignment.variable, site.scope);
    if (!value || slot == kNone || !Exists(At(slot).variable)) return;
    const int variable_size = system_.variables[At(slot).variable].size;
    const int size = variable_size == kScalar ? event_size : variable_size;
    const bool value_fits = graph_.size(*value) == kScalar || graph_.size(*value) == size;
    if (value_fits && (event_size == kScalar || event_size == size)) {
      return event.set.push_back({At(slot).variable, graph_.Broadcast(*value, size)});
    }
    values_.Fail(assignment.formula->place, site,
                 Cat(network_.PathOf(slot), " ", SizeText(variable_size), ", but ",
                     value_fits ? "the event's trigger " : "this value ",
                     SizeText(value_fits ? event_size : graph_.size(*value))));
  }

  void BuildColumns() {
    std::int64_t total = 0;
    for (const auto& [name, target, place] : network_.columns) {
      const Site site{.part = "record"};
      const std::optional<Value> value =
          target.slot == kNone ? Value{graph_.Time()} : values_.Read(target.slot, 0, place, site);
      if (!value || (target.element != kNone &&
                     !HasElement(target.element, value->length, place, target.slot)))
        continue;
      const NodeId node =
          target.element == kNone ? value->node : graph_.Element(value->node, target.element);
      system_.columns.push_back({name, node});
      if ((total += expr::ElementCount(graph_.size(node))) > diagnostics_.limits().model_size) {
        values_.Fail(place, site, diagnostics_.OverLimit(Limit::kSize, "the number of columns"));
        return;
      }
    }
  }

  const Network& network_;
  std::vector<int>& sizes_of_rates_;
  Diagnostics& diagnostics_;
  engine::System system_;
  expr::Graph& graph_;
  Values values_;
  std::vector<VariedParameter> varied_;
  std::int64_t size_;
  std::int64_t state_size_ = 0;
  int resized_ = kNone;
};

}  // namespace

// A variable whose rate turns out to be an array is an array, and so may make others' rates arrays.
// Each attempt sizes at least one more, and most models need only the first.
Flattened Flatten(const Network& network, Diagnostics& diagnostics) {
  std::vector<int> sizes_of_rates(network.variables.size(), kScalar);
  for (std::int64_t work = 0;;) {
    Flattener flattener(network, sizes_of_rates, diagnostics);
    flattener.Run();
    if (flattener.resized() == kNone || diagnostics.halted()) return std::move(flattener).Finish();
    work += flattener.work() + network.instances[0].plan->totals.nodes;
    if (work <= 2 * diagnostics.limits().expression_nodes) continue;
    const int slot = network.variables[flattener.resized()].members[0];
    diagnostics.Error(
        network.slots[slot].port->place, network.PathOf(slot),
        diagnostics.OverLimit(Limit::kNodes, "the work of finding which variables are arrays") +
            "; give them arrays as start values");
    return {};
  }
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
