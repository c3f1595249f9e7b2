#include "server/language/flatten/values.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/expr.h"
#include "server/engine/expr/linear.h"
#include "server/language/flatten/grid.h"

namespace malkus::language {

using expr::Value;

class Values::FormulaScope final : public expr::Scope {
 public:
  // `scope` is where the names are looked up. It differs from the site's inside a function.
  FormulaScope(Values& values, const Formula& formula, int scope, const Site& site,
               std::span<const Value> arguments)
      : values_(values),
        network_(values.network_),
        graph_(values.system_.graph),
        formula_(formula),
        scope_(scope),
        site_(site),
        arguments_(arguments) {}

  std::optional<Value> Build() {
    if (!formula_.valid) return std::nullopt;
    if (arguments_.empty() && network_.instances[scope_].clock != kNone)
      uses_ = values_.UsesOfNames(formula_, scope_);
    return expr::Build(graph_, formula_.syntax, *this);
  }

  std::optional<Value> Read(int name) override {
    const Reference reference = formula_.names[name];
    const Use use = uses_.empty() ? Use::kPlain : uses_.at(reads_++);
    switch (reference.kind) {
      case Reference::Kind::kTime:
        return Value{graph_.Time()};
      case Reference::Kind::kArgument:
        return Copy(arguments_[reference.number]);
      case Reference::Kind::kIndex:
      case Reference::Kind::kCount:
        return OfCopies(reference);
      default: {
        const int slot = network_.SlotOf(reference, scope_);
        if (slot == kNone) return std::nullopt;
        Site site = site_;
        if (site.use == Use::kPlain) site.use = use;
        const auto value =
            values_.Read(slot, scope_, formula_.At(formula_.syntax.names[name].offset), site);
        return value ? Copy(*value) : std::nullopt;
      }
    }
  }

  // An input is called by what feeds it, since that is where its length comes from.
  std::string Describe(int name) override {
    const int slot = network_.SlotOf(formula_.names[name], scope_);
    if (slot == kNone) return formula_.syntax.names[name].name;
    const Slot& input = network_.slots[slot];
    const bool wired =
        input.is(Port::Kind::kInput) && input.formula != nullptr && input.formula->is_name();
    const int source = wired ? network_.SlotOf(input.formula->names[0], input.scope) : kNone;
    return source == kNone ? network_.PathOf(slot)
                           : Cat(network_.PathOf(slot), " (from ", network_.PathOf(source), ")");
  }

  bool Defines(int function) override {
    return formula_.callees[function].kind != Callee::Kind::kBuiltin;
  }

  std::optional<Value> Call(int function, std::span<const Value> arguments) override {
    const Callee callee = formula_.callees[function];
    if (callee.kind == Callee::Kind::kFunction) {
      const Formula& body = *network_.instances[scope_].plan->module->functions[callee.number].body;
      return FormulaScope(values_, body, scope_, site_, arguments).Build();
    }
    const std::optional<int> table = values_.TableNumber(callee, scope_);
    if (!table || !Spend(std::ssize(arguments[0].elements))) return std::nullopt;
    if (arguments.size() == 1) return expr::LookUp(graph_, *table, arguments[0]);
    const Value& x = arguments[0];
    const Value& y = arguments[1];
    if (x.length != expr::kScalar && y.length != expr::kScalar && x.shape() != y.shape()) {
      const auto& [name, offset] = formula_.syntax.functions[function];
      Report({offset, Cat("the first argument of ", name, " is ", x.shape().Text(),
                          ", but the second is ", y.shape().Text())});
      return std::nullopt;
    }
    if (!Spend(kNodesOfGridLookUp * std::int64_t{CountLookUps(graph_, x, y)})) return std::nullopt;
    return LookUpInGrid(graph_, *table, x, y);
  }

  std::optional<std::vector<double>> Evaluate(expr::NodeId node) override {
    return values_.Evaluate(node, formula_.place, site_);
  }
  bool Spend(std::int64_t nodes) override { return values_.Spend(nodes, formula_.place, site_); }
  bool is_in_copy() const override { return network_.instances[scope_].copies != kNone; }

  bool HasZero(expr::NodeId node) override {
    return values_.HasElement(node, [](double x) { return x == 0; }, formula_.place, site_);
  }

  void Widen(int name, int length) override {
    int slot = network_.SlotOf(formula_.names[name], scope_);
    if (slot == kNone) return;
    const Slot& entry = network_.slots[slot];
    if (entry.variable != kNone) slot = network_.variables[entry.variable].members[0];
    if (entry.variable != kNone || entry.port->is_unknown || !values_.is_defined_[slot])
      values_.Reshape(slot, {length});
  }

  bool SolveLinear(std::span<const expr::NodeId> a, std::span<expr::NodeId> b) override {
    int size = expr::kScalar;
    for (const std::span<const expr::NodeId> nodes : {a, {b}}) {
      for (const expr::NodeId id : nodes) size = std::max(size, graph_.size(id));
    }
    // Equations hold at all times, but the matrix of a tick or an event may be singular between.
    if (size == expr::kScalar && (site_.firings || values_.Samples(site_)) && !site_.is_equation)
      return SolveByInverse(a, b);
    // The residuals, and their Jacobian.
    constexpr std::int64_t kNodesOfEntry = 32;
    if (!Spend(kNodesOfEntry * std::ssize(a))) return false;
    const std::string path = values_.PathOf(site_);
    std::vector<expr::NodeId> x(b.size());
    for (expr::NodeId& each : x)
      each = values_.equations.AddUnknown({path, size, expr::kNoNode, "the solve in " + path});
    for (std::size_t i = 0; i < b.size(); ++i) {
      std::vector<expr::NodeId> terms = {graph_.Make(expr::Op::kNegate, {b[i]})};
      for (std::size_t j = 0; j < b.size(); ++j)
        terms.push_back(graph_.Make(expr::Op::kMultiply, {a[i * b.size() + j], x[j]}));
      values_.equations.Add({graph_.Broadcast(graph_.AddAll(terms), size),
                             Cat("row ", i, " of the solve"), formula_.place, path},
                            x[i]);
    }
    std::ranges::copy(x, b.begin());
    return true;
  }

  std::optional<expr::NodeId> CallOfRun(const expr::Function& function,
                                        std::span<const expr::NodeId> x, int offset) override {
    if (function.form == expr::Function::Form::kRequire) return Require(x[0], offset);
    if (function.form == expr::Function::Form::kVanishes) {
      const auto is_not_zero = [](double each) { return each != 0; };
      return graph_.Constant(
          IsKnown(x[0]) && !values_.HasElement(x[0], is_not_zero, formula_.place, site_) ? 1 : 0);
    }
    if (!x.empty()) return values_.Delay(x, formula_.At(offset), site_);
    return values_.Draw(function.form == expr::Function::Form::kNormal, formula_.At(offset), site_);
  }

  void Report(expr::Fault fault) override {
    values_.Fail(formula_.At(fault.offset), site_, std::move(fault.message));
  }

 private:
  bool SolveByInverse(std::span<const expr::NodeId> a, std::span<expr::NodeId> b) {
    const int n = static_cast<int>(b.size());
    if (!Spend(40 * std::int64_t{n} + n * std::ssize(a) / 2)) return false;
    const expr::Expr right{&graph_, graph_.Make(expr::Op::kArray, b)};
    const expr::Expr inverse{&graph_,
                             expr::Invert({&graph_, graph_.Make(expr::Op::kArray, a)}, n).x[0]};
    for (int i = 0; i < n; ++i) {
      const expr::Expr row =
          expr::Call(expr::Op::kGather, inverse, i * n + expr::Expr{&graph_, graph_.Index(n)});
      b[i] = expr::Call(expr::Op::kSum, row * right);
    }
    return true;
  }

  // Whether it is constant, and the same in all runs of a sweep.
  bool IsKnown(expr::NodeId node) {
    return !graph_[node].varies && !values_.ReadsVaried(node, formula_.place, site_);
  }

  // What cannot be checked now fails the run that breaks it.
  std::optional<expr::NodeId> Require(expr::NodeId condition, int offset) {
    const expr::NodeId one = graph_.Constant(1);
    // Its sign tells it from that of a Piecewise, for the message of a failed run.
    const expr::NodeId undefined = graph_.Constant(-std::numeric_limits<double>::quiet_NaN());
    if (!IsKnown(condition)) return graph_.Make(expr::Op::kSelect, {condition, one, undefined});
    const auto is_false = [](double each) { return !(std::abs(each) > 0); };
    if (!values_.HasElement(condition, is_false, formula_.place, site_)) return one;
    const std::string_view text = formula_.place.text;
    const std::size_t open = std::min(text.find('(', offset), text.size() - 1);
    std::size_t close = open;
    for (int depth = 1; depth > 0 && ++close < text.size();)
      depth += text[close] == '(' ? 1 : text[close] == ')' ? -1 : 0;
    Report({offset, Cat(text.substr(open + 1, close - open - 1), " is required, but is false")});
    return std::nullopt;
  }

  std::optional<Value> Copy(const Value& value) {
    if (!value.elements.empty() && !Spend(std::ssize(value.elements))) return std::nullopt;
    return value;
  }

  std::optional<Value> OfCopies(Reference reference) {
    const Instance& instance = network_.instances[scope_];
    const bool from_outside = reference.child >= 0;
    const int copies = from_outside ? instance.first_child + reference.child : instance.copies;
    const int count = copies == kNone ? 0 : values_.counts[copies];
    if (count == 0) return std::nullopt;
    if (reference.kind == Reference::Kind::kCount) return Value{graph_.Constant(count)};
    return Value{graph_.Index(count), from_outside ? count : expr::kScalar};
  }

  Values& values_;
  const Network& network_;
  expr::Graph& graph_;
  const Formula& formula_;
  int scope_;
  const Site& site_;
  std::span<const Value> arguments_;
  std::vector<Use> uses_;  // In a sampled component: for each call of Read().
  std::size_t reads_ = 0;
};

// See Analysis.
static expr::NodeId Opened(expr::Expr signal, int element) {
  expr::Graph& graph = *signal.graph;
  expr::Expr change =
      expr::Expr{&graph, graph.Parameter(0)} * (signal - expr::Expr{&graph, graph.Parameter(1)});
  if (element != kNone && signal.size() != expr::kScalar) {
    const expr::Expr index{&graph, graph.Index(signal.size())};
    change = change * Call(expr::Op::kEqual, index, signal.Literal(element));
  }
  return signal + change;
}

Values::Values(const Network& network, engine::System& system, std::vector<expr::Shape>& shapes,
               Diagnostics& diagnostics)
    : equations(system),
      sampling(system),
      of_slot(network.slots.size()),
      counts(network.instances.size()),
      network_(network),
      system_(system),
      shapes_(shapes),
      diagnostics_(diagnostics),
      is_defined_(network.slots.size()) {
  if (network.opened.slot != kNone)
    system.parameters = {{"the change of the loop's gain", {0}}, {"the loop's input", {0}}};
}

std::optional<Value> Values::Build(const Formula& formula, const Site& site) {
  if (diagnostics_.halted()) return std::nullopt;
  std::optional<Value> value = FormulaScope(*this, formula, site.scope, site, {}).Build();
  return Spend(0, formula.place, site) ? value : std::nullopt;
}

std::optional<Value> Values::Read(int slot, int scope, const Place& place, const Site& site) {
  std::optional<Value> value = ValueOf(slot, scope, place, site);
  if (value && slot == network_.opened.slot && site.part != "record" && value->elements.empty()) {
    // The equations of a variable or an unknown go on reading it as it is.
    const Slot& opened = network_.slots[slot];
    if (scope != opened.instance || (opened.variable == kNone && !opened.port->is_unknown))
      value->node = Opened({&system_.graph, value->node}, network_.opened.element);
  }
  const int copies = network_.instances[network_.slots[slot].instance].copies;
  if (!value || copies == kNone || copies == network_.instances[scope].copies) return value;
  if (value->length != expr::kScalar) {
    return Fail(place, site,
                Cat(network_.PathOf(slot),
                    " is an array in each copy, so it cannot be read from outside them"));
  }
  return Value{system_.graph.Broadcast(value->node, counts[copies]), counts[copies]};
}

std::optional<std::vector<double>> Values::Evaluate(expr::NodeId node, const Place& place,
                                                    const Site& site) {
  std::optional<std::vector<double>> values = ElementsOf(node, place, site);
  Assume(node, values, nullptr);
  return values;
}

std::optional<std::vector<double>> Values::ElementsOf(expr::NodeId node, const Place& place,
                                                      const Site& site) {
  const expr::Graph& graph = system_.graph;
  if (const std::optional<double> number = graph.AsConstant(node)) return std::vector{*number};
  const std::vector<expr::NodeId> needed = expr::NodesNeededBy(graph, std::span(&node, 1));
  for (const expr::NodeId each : needed) {
    array_elements_ += graph.size(each);
    if (VariedParameter* parameter = VariedAt(each)) parameter->shapes_system = true;
  }
  if (!Spend(std::ssize(needed), place, site)) return std::nullopt;
  expr::Evaluator evaluator(graph, std::span(&node, 1));
  evaluator.Evaluate([this](const expr::Node& leaf) { return ParameterValues(system_, leaf); });
  return std::vector(evaluator[node].begin(), evaluator[node].end());
}

bool Values::ReadsVaried(expr::NodeId node, const Place& place, const Site& site) {
  if (varied.empty()) return false;
  const std::vector<expr::NodeId> needed = expr::NodesNeededBy(system_.graph, std::span(&node, 1));
  return Spend(std::ssize(needed), place, site) &&
         std::ranges::any_of(needed,
                             [this](expr::NodeId each) { return VariedAt(each) != nullptr; });
}

VariedParameter* Values::VariedAt(expr::NodeId node) const {
  const expr::Node& leaf = system_.graph[node];
  const auto found =
      leaf.op == expr::Op::kParameter ? varied.find(static_cast<int>(leaf.payload)) : varied.end();
  return found == varied.end() ? nullptr : found->second;
}

bool Values::Spend(std::int64_t nodes, const Place& place, const Site& site) {
  if (diagnostics_.halted()) return false;
  // An array node stands for many values, and whoever evaluates the graph holds them all.
  constexpr int kElementsForOneNode = 64;
  const expr::Graph& graph = system_.graph;
  while (counted_nodes_ < graph.node_count()) array_elements_ += graph.size(counted_nodes_++);
  spent_nodes_ += nodes;
  const std::int64_t limit = diagnostics_.limits().expression_nodes;
  if (spent_nodes_ <= limit && array_elements_ / kElementsForOneNode <= limit) return true;
  const std::string what = spent_nodes_ > limit
                               ? "the number of expression nodes"
                               : Cat("the number of expression nodes, with ", kElementsForOneNode,
                                     " array elements counted as one,");
  faulty_places_.clear();
  Fail(place, site, diagnostics_.OverLimit(Limit::kNodes, what));
  return false;
}

bool Values::HasElement(expr::NodeId node, bool (*test)(double), const Place& place,
                        const Site& site) {
  if (diagnostics_.halted() || ReadsVaried(node, place, site)) return false;
  const std::optional<std::vector<double>> values = ElementsOf(node, place, site);
  Assume(node, values, test);
  return values && std::ranges::any_of(*values, test);
}

std::string Values::PathOf(const Site& site) const {
  return site.slot != kNone ? network_.PathOf(site.slot)
                            : JoinPath(network_.instances[site.scope].path, site.part);
}

std::nullopt_t Values::Fail(const Place& place, const Site& site, std::string message) {
  // The instances of a submodel would each repeat the fault. A standard block's are its users'.
  const bool in_block = network_.instances[site.scope].plan->module->is_standard;
  if (faulty_places_.emplace(place.anchor, in_block ? -site.scope : place.offset).second) {
    faults.push_back({place, PathOf(site), std::move(message)});
  }
  return std::nullopt;
}

std::optional<int> Values::TableNumber(Callee callee, int scope) {
  const bool is_signal = callee.kind == Callee::Kind::kSignal;
  const v1::Table* table =
      is_signal ? nullptr : network_.instances[scope].plan->module->tables[callee.number];
  if (!is_signal && table == nullptr) return std::nullopt;
  const auto [entry, added] = table_numbers_.try_emplace(
      is_signal ? static_cast<const void*>(&network_.signals[callee.number]) : table);
  if (added && !is_signal && !table->z().empty()) {
    entry->second = AddGrid(system_.graph, *table);
  } else if (added) {
    entry->second = system_.graph.AddTable(
        is_signal ? network_.signals[callee.number]
                  : expr::Table{table->name(),
                                {table->x().begin(), table->x().end()},
                                {table->y().begin(), table->y().end()},
                                table->interpolate() == v1::INTERPOLATION_HOLD});
  }
  return entry->second;
}

std::span<const double> ParameterValues(const engine::System& system, const expr::Node& leaf) {
  return system.parameters[leaf.payload].values;
}

}  // namespace malkus::language
