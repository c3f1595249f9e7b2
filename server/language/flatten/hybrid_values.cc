// The part of Values that deals with loops, held values, delays and draws.

#include <algorithm>
#include <numbers>

#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/expr.h"
#include "server/engine/expr/rewrite.h"
#include "server/language/flatten/values.h"

namespace malkus::language {

using expr::Expr;
using expr::kNoNode;
using expr::NodeId;
using expr::Op;
using expr::Value;

Value Values::Leaves(int slot, expr::Shape shape,
                     absl::FunctionRef<NodeId(std::string, int)> make) {
  const int copies = network_.instances[network_.slots[slot].instance].copies;
  const std::string path = network_.PathOf(slot);
  if (copies == kNone) return {make(path, shape.length), shape.length, {}, shape.rows};
  if (shape.length == expr::kScalar) return {make(path, counts[copies])};
  Value value{kNoNode, shape.length, {}, shape.rows};
  for (int i = 0; i < shape.length; ++i)
    value.elements.push_back(make(engine::ElementPath(path, shape.length, i), counts[copies]));
  return value;
}

std::vector<NodeId> Values::PartsOf(const Value& value, const Value& leaves) {
  expr::Graph& graph = system_.graph;
  if (leaves.elements.empty()) return {graph.Broadcast(value.node, graph.size(leaves.node))};
  std::vector<NodeId> parts;
  for (int i = 0; i < leaves.length; ++i)
    parts.push_back(
        graph.Broadcast(expr::ElementOf(graph, value, i), graph.size(leaves.elements[i])));
  return parts;
}

void Values::Reshape(int slot, expr::Shape shape) {
  if (std::pair(shape.length, shape.rows) <= std::pair(shapes_[slot].length, shapes_[slot].rows))
    return;
  shapes_[slot] = shape;
  reshaped = slot;
}

bool Values::IsSampledOutput(int slot) const {
  const Slot& entry = network_.slots[slot];
  return entry.is(Port::Kind::kOutput) && network_.instances[entry.instance].clock != kNone;
}

bool Values::Samples(const Site& site) const {
  if (site.slot == kNone) return site.is_equation && network_.instances[site.scope].clock != kNone;
  const Slot& slot = network_.slots[site.slot];
  return IsSampledOutput(site.slot) || (slot.is(Port::Kind::kVariable) && slot.port->is_updated);
}

// An input on the same clock counts, since its component may need a constant.
bool Values::NeedsConstant(const Site& site) const {
  if (site.use != Use::kPlain || site.slot == kNone) return site.use == Use::kAsConstant;
  const Slot& slot = network_.slots[site.slot];
  if (slot.kind != Slot::Kind::kPort) return true;
  return slot.is(Port::Kind::kInput) &&
         network_.instances[slot.instance].clock == network_.instances[site.scope].clock;
}

// For each term that is a name, in their order. The innermost call or subscript decides.
std::vector<Values::Use> Values::UsesOfNames(const Formula& formula, int scope) const {
  using Kind = expr::Term::Kind;
  const auto of_operands = [&](const expr::Term& term) -> std::vector<Use> {
    constexpr Use kFixed = Use::kAsConstant;
    if (term.kind == Kind::kSubscript) return {Use::kPlain, kFixed, kFixed};
    if (term.kind != Kind::kCall) return {};
    const Callee callee = formula.callees[term.symbol];
    if (callee.kind == Callee::Kind::kBuiltin) {
      const std::string& name = formula.syntax.functions[term.symbol].name;
      if (name == "delay" || name == "start") return {Use::kDelayed};
      if (name == "zeros" || name == "range") return {kFixed, kFixed};
      if (name == "reshape" || name == "roll") return {Use::kPlain, kFixed, kFixed};
    }
    if (callee.kind != Callee::Kind::kFunction) return {};
    const Formula& body = *network_.instances[scope].plan->module->functions[callee.number].body;
    if (!body.valid) return {};
    const std::vector<Use> inner = UsesOfNames(body, scope);
    std::vector<Use> uses(term.count);
    for (std::size_t i = 0; const expr::Term& each : body.syntax.terms) {
      if (each.kind != Kind::kName) continue;
      const Use use = inner[i++];
      const Reference name = body.names[each.symbol];
      if (name.kind == Reference::Kind::kArgument && name.number < term.count)
        uses[name.number] = std::max(uses[name.number], use);
    }
    return uses;
  };
  std::vector<Use> uses;
  std::vector<std::size_t> firsts;  // Of the names in each operand on the stack.
  for (const expr::Term& term : formula.syntax.terms) {
    if (term.kind == Kind::kPair) continue;
    const bool pairs =
        term.kind == Kind::kCall && formula.syntax.functions[term.symbol].name == "Piecewise";
    const std::size_t count = std::size_t{pairs ? 2U : 1U} * term.count;
    const std::size_t first = firsts.size() - count;
    firsts.push_back(uses.size());
    const std::vector<Use> wanted = of_operands(term);
    for (std::size_t i = 0; i < std::min(count, wanted.size()); ++i) {
      const auto names = std::span(uses).first(firsts[first + i + 1]).subspan(firsts[first + i]);
      if (wanted[i] != Use::kPlain) std::ranges::replace(names, Use::kPlain, wanted[i]);
    }
    firsts.resize(first + 1);
    if (term.kind == Kind::kName) uses.push_back(Use::kPlain);
  }
  return uses;
}

// A sampled output is held, except for the formulas of its own tick. Its own component may also use
// a constant one where nothing else will do. A slot that is read before its turn is in a loop.
std::optional<Value> Values::ValueOf(int slot, int scope, const Place& place, const Site& site) {
  const Slot& entry = network_.slots[slot];
  const std::optional<Value>& value = of_slot[slot];
  if (is_defined_[slot] && (!value || !IsSampledOutput(slot))) return value;
  const auto is_fixed = [&](NodeId id) { return id == kNoNode || !system_.graph[id].varies; };
  const bool is_constant =
      value && is_fixed(value->node) && std::ranges::all_of(value->elements, is_fixed);
  const bool is_held =
      IsSampledOutput(slot) && (scope != entry.instance || site.use == Use::kDelayed ||
                                !(Samples(site) || (is_constant && NeedsConstant(site))));
  if (is_defined_[slot]) return is_held ? held_.at(slot) : *value;
  const int copies = network_.instances[entry.instance].copies;
  if (entry.kind != Slot::Kind::kPort || entry.variable != kNone ||
      (copies != kNone && counts[copies] == 0)) {
    if (diagnostics_.failed() || !faults.empty()) return std::nullopt;
    return Fail(
        place, site,
        Cat("the size or start of ", network_.PathOf(slot), " depends on this, which reads it"));
  }
  const auto [leaves, is_new] = (is_held ? held_ : stand_ins_).try_emplace(slot);
  if (!is_new) return leaves->second;
  return leaves->second = Leaves(slot, shapes_[slot], [&](std::string path, int size) {
           return is_held ? sampling.AddHeld(std::move(path), size)
                          : equations.AddUnknown({std::move(path), size});
         });
}

void Values::Define(int slot, std::optional<Value> value) {
  is_defined_[slot] = true;
  of_slot[slot] = std::move(value);
  if (!of_slot[slot]) return;
  const Value& defined = *of_slot[slot];
  const Slot& entry = network_.slots[slot];
  const Place place = entry.formula != nullptr ? entry.formula->place : entry.port->place;
  if ((held_.contains(slot) || stand_ins_.contains(slot)) && defined.shape() != shapes_[slot]) {
    Reshape(slot, defined.shape());
    Fail(place, {entry.scope, slot}, "this has no one shape, since it is computed from itself");
    return of_slot[slot].reset();
  }
  if (const auto found = stand_ins_.find(slot); found != stand_ins_.end()) {
    const std::vector<NodeId> leaves = PartsOf(found->second, found->second);
    const std::string path = network_.PathOf(slot);
    const auto loop = network_.loops.find(slot);
    const std::string name =
        "the algebraic loop " + (loop != network_.loops.end() ? loop->second : "through " + path);
    for (std::size_t i = 0; const NodeId part : PartsOf(defined, found->second)) {
      equations.Add({system_.graph.Make(Op::kSubtract, {leaves[i], part}), name, place, path},
                    leaves[i]);
      ++i;
    }
  }
  if (!IsSampledOutput(slot)) return;
  if (!held_.contains(slot))
    held_[slot] = Leaves(slot, defined.shape(), [&](std::string path, int size) {
      return sampling.AddHeld(std::move(path), size);
    });
  const Value& held = held_.at(slot);
  const std::vector<NodeId> leaves = PartsOf(held, held);
  for (std::size_t i = 0; const NodeId part : PartsOf(defined, held))
    sampling.Sample(leaves[i++], network_.instances[entry.instance].clock, part, place);
}

// start(x) is a delay with no lag.
std::optional<NodeId> Values::Delay(std::span<const NodeId> x, const Place& place,
                                    const Site& site) {
  expr::Graph& graph = system_.graph;
  // In a start value, a leaf kInput stands for a variable's own until that is built.
  if (const Slot* slot = site.slot != kNone ? &network_.slots[site.slot] : nullptr;
      x.size() == 1 && slot != nullptr && slot->kind == Slot::Kind::kGiven &&
      slot->port->kind == Port::Kind::kVariable) {
    expr::NodeMap map;
    return expr::Substitute(graph, x[0], map, [&](NodeId id, std::span<const NodeId>) {
      const expr::Node node = graph[id];
      return node.op == Op::kState ? graph.Leaf(Op::kInput, node.payload, node.size) : kNoNode;
    });
  }
  int size = expr::kScalar;
  for (const NodeId id : x) size = std::max(size, graph.size(id));
  std::array<NodeId, 3> parts = {kNoNode, kNoNode, kNoNode};
  std::ranges::transform(x, parts.begin(), [&](NodeId id) { return graph.Broadcast(id, size); });
  const auto [signal, lag, before] = parts;
  const auto is_bad = [](double each) { return !(each >= 0 && std::isfinite(each)); };
  if (lag != kNoNode && !graph[lag].varies && HasElement(lag, is_bad, place, site))
    return Fail(
        place, site,
        "a delay must be finite and cannot be negative, since that would look into the future");
  // A parameter keeps its delay, since a controller may move it: see `lqr` and the exported C.
  const bool is_still =
      lag == kNoNode ? !graph[signal].varies : graph.AsConstant(signal).has_value();
  const bool is_instant = lag != kNoNode && !graph[lag].varies && !ReadsVaried(lag, place, site) &&
                          !HasElement(lag, [](double each) { return each != 0; }, place, site);
  if (lag == kNoNode && is_still && live != nullptr && !graph.AsConstant(signal))
    return KnobOfStart(signal, place, site);
  if ((is_still && before == kNoNode) || is_instant) return signal;
  const auto [leaf, is_new] =
      delays_.try_emplace(parts, graph.Leaf(Op::kDelayed, std::ssize(system_.delays), size));
  if (!is_new) return leaf->second;
  system_.delays.push_back({PathOf(site), signal, lag, before});
  places_of_delays_.push_back(place);
  // Each element has a history, of a few polynomials at the least.
  constexpr std::int64_t kNodesOfHistory = 20;
  if (!Spend(kNodesOfHistory * expr::ElementCount(size), place, site)) return std::nullopt;
  return leaf->second;
}

// A draw is a hash of the seed, the run, the path, the copy and the count of ticks or firings.
std::optional<NodeId> Values::Draw(bool normal, const Place& place, const Site& site) {
  expr::Graph& graph = system_.graph;
  const Instance& owner =
      network_.instances[site.slot == kNone ? site.scope : network_.slots[site.slot].instance];
  const bool is_sampled_input = site.slot != kNone &&
                                network_.slots[site.slot].is(Port::Kind::kInput) &&
                                owner.clock != kNone;
  if (!site.firings && !Samples(site) && !is_sampled_input) {
    return Fail(
        place, site,
        "a random draw needs an instant to be made at, so it belongs in a component that has "
        "a clock, or in an event's `set`; for noise in a rate, feed in std.white_noise");
  }
  const auto count_of = [&](const Instance& each) {
    return each.copies == kNone ? expr::kScalar : counts[each.copies];
  };
  const Expr count{
      &graph, site.firings ? site.firings()
                           : sampling.TickCount(owner.clock, network_.instances[owner.clock].path,
                                                count_of(network_.instances[owner.clock]))};
  if (system_.seed_parameter < 0) {
    system_.seed_parameter = static_cast<int>(system_.parameters.size());
    system_.parameters.insert(system_.parameters.end(), {{"the seed", {0}}, {"the run", {0}}});
  }
  const auto hash = [](Expr a, Expr b) { return Call(Op::kRandom, a, b); };
  // Not an event's own path, which changes when another is put before it.
  const std::string path = site.target != kNone ? network_.PathOf(site.target) : PathOf(site);
  Expr of_path = count.Literal(draws_[path]++);
  for (const char letter : path) of_path = hash(of_path, count.Literal(letter));
  Expr stream = hash(hash({&graph, graph.Parameter(system_.seed_parameter)},
                          {&graph, graph.Parameter(system_.seed_parameter + 1)}),
                     of_path);
  const int size = std::max(count.size(), count_of(owner));
  if (size != expr::kScalar) stream = hash(stream, {&graph, graph.Index(size)});
  const Expr uniform = hash(stream, count);
  if (!normal) return uniform;
  // Box and Muller's method.
  return Call(Op::kSqrt, -2.0 * Call(Op::kLog, uniform)) *
         Call(Op::kCos, 2 * std::numbers::pi * hash(hash(stream, count.Literal(-1)), count));
}

void Values::Refuse(const Equations::Equation& equation, std::string message) {
  faults.push_back({equation.place, equation.path, std::move(message)});
}

bool Values::Spend(std::size_t nodes, const Equations::Equation& equation) {
  return Spend(static_cast<std::int64_t>(nodes), equation.place, {.part = equation.path});
}

bool Values::HasZero(NodeId node, const Equations::Equation& equation) {
  return HasElement(node, [](double x) { return x == 0; }, equation.place, {.part = equation.path});
}

void Values::SolveEquations() {
  if (!equations.Solve(*this) || !sampling.Finish(equations, *this)) return;
  std::vector<NodeId*> places = engine::OtherFormulasOf(system_);
  for (engine::Variable& each : system_.variables) places.push_back(&each.rate);
  for (auto* list : {&system_.columns, &system_.definitions}) {
    for (engine::Named& each : *list) places.push_back(&each.node);
  }
  for (std::optional<Value>& value : of_slot) {
    if (!value) continue;
    places.push_back(&value->node);
    for (NodeId& element : value->elements) places.push_back(&element);
  }
  for (NodeId* const place : places) *place = equations.Resolved(*place);

  // The last delay that each node reads.
  const expr::Graph& graph = system_.graph;
  std::vector<std::int64_t> last(system_.delays.empty() ? 0 : graph.node_count(), -1);
  for (NodeId id = 0; id < std::ssize(last); ++id) {
    if (graph[id].op == Op::kDelayed) last[id] = graph[id].payload;
    for (const NodeId operand : graph.operands(id)) last[id] = std::max(last[id], last[operand]);
  }
  for (std::int64_t i = 0; const engine::Delay& delay : system_.delays) {
    if ((delay.lag != kNoNode && last[delay.lag] >= i) ||
        (delay.before != kNoNode && last[delay.before] >= i)) {
      faults.push_back({places_of_delays_[i], delay.path,
                        "only the first argument of a delay may depend on the delay's own value"});
    }
    ++i;
  }
}

}  // namespace malkus::language
