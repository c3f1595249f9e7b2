#include "server/language/flatten/sampling.h"

#include <algorithm>
#include <limits>

#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/expr.h"
#include "server/language/plan/order.h"

namespace malkus::language {

using expr::Expr;
using expr::NodeId;
using expr::Op;

namespace {

// Ticks fall right on the jumps of formulas of the time alone, as with t >= 3*period. This moves
// an operand onto such a jump if only rounding keeps it off.
std::vector<NodeId> SnappedToJumps(expr::Graph& graph, std::span<const NodeId> roots) {
  const expr::NodeSet reads_more = expr::Dependents(graph, roots, [&](NodeId id) {
    return graph[id].varies && expr::IsLeaf(graph[id].op) && graph[id].op != Op::kTime;
  });
  const auto is_of_time = [&](NodeId id) { return graph[id].varies && !reads_more.contains(id); };
  const expr::NodeSet jumps = expr::Dependents(
      graph, roots, [&](NodeId id) { return is_of_time(id) && expr::JumpsOrKinks(graph[id].op); });
  if (jumps.empty()) return {roots.begin(), roots.end()};
  expr::NodeMap sizes;  // A new node's rounding error is about ε times this.
  const auto size = [&](Expr x) { return sizes.contains(x) ? Expr{&graph, sizes.at(x)} : Abs(x); };
  const auto is_near = [](Expr x, Expr y, Expr scale) {
    return Call(Op::kLess, Abs(x - y), 2 * std::numeric_limits<double>::epsilon() * scale);
  };
  const auto whole = [](Expr x) { return Call(Op::kFloor, 0.5 + x); };
  const auto snap = [&](NodeId id, std::span<const NodeId> operands) -> NodeId {
    const Op op = graph[id].op;
    if (!is_of_time(id) || !expr::IsElementWise(op)) return expr::kNoNode;
    const Expr a{&graph, operands.front()};
    const Expr b{&graph, operands.back()};
    const Expr zero = a.Literal(0);
    if (expr::IsComparison(op)) return Call(op, Select(is_near(a, b, size(a) + size(b)), b, a), b);
    Expr x{&graph, graph.Rebuild(graph[id], operands)};
    if (op == Op::kFloor) return Select(is_near(a, whole(a), size(a)), whole(a), x);
    if (op == Op::kSign) return Select(is_near(a, zero, size(a)), zero, x);
    if (op == Op::kMod) x = Select(is_near(a, b * whole(a / b), size(a) + Abs(a)), zero, x);
    if (op == Op::kAdd || op == Op::kSubtract || op == Op::kMod) sizes[x] = size(a) + size(b);
    if (op == Op::kMultiply) sizes[x] = size(a) * Abs(b) + Abs(a) * size(b);
    if (op == Op::kDivide && !graph[b].varies) sizes[x] = size(a) / Abs(b) + Abs(x);
    if (op == Op::kNegate || op == Op::kAbs || op == Op::kSin || op == Op::kCos) sizes[x] = size(a);
    return x;
  };
  expr::NodeMap snapped;
  return expr::Rewrite(graph, graph, roots, snapped, snap);
}

}  // namespace

void Sampling::SetClock(int clock, engine::Clock times) {
  const auto [entry, is_new] =
      numbers_of_times_.try_emplace(std::pair(times.period, times.offset), system_.clocks.size());
  if (is_new) system_.clocks.push_back(std::move(times));
  clock_numbers_[clock] = entry->second;
}

NodeId Sampling::AddHeld(std::string path, int size) {
  system_.held.push_back({std::move(path), size, graph_.Broadcast(graph_.Constant(0), size)});
  rules_.emplace_back();
  return graph_.Leaf(Op::kHeld, std::ssize(rules_) - 1, size);
}

void Sampling::Sample(NodeId leaf, int clock, NodeId value, const Place& place) {
  rules_[graph_[leaf].payload] = {clock, graph_.Broadcast(value, graph_.size(leaf)), place};
}

void Sampling::Update(NodeId leaf, int clock, NodeId value, const Place& place) {
  const auto variable = static_cast<int>(graph_[leaf].payload);
  const NodeId next = AddHeld(PathOfUpdate(system_.held[variable].path), graph_.size(leaf));
  Sample(next, clock, value, place);
  rules_.back().variable = variable;
  rules_[variable] = {.clock = clock, .value = next, .place = place, .reads_old = true};
}

NodeId Sampling::TickCount(int clock, const std::string& path, int size) {
  if (tick_counts_.contains(clock)) return tick_counts_.at(clock);
  const NodeId leaf = AddHeld("the ticks of " + path, size);
  system_.held.back().initial = graph_.Broadcast(graph_.Constant(-1), size);
  rules_.back() = {.clock = clock,
                   .value = graph_.Make(Op::kAdd, {leaf, graph_.Constant(1)}),
                   .reads_old = true};
  return tick_counts_[clock] = leaf;
}

NodeId Sampling::AddPredictor(engine::Predictor predictor, int clock, int size,
                              const Place& place) {
  const NodeId leaf = AddHeld("the plan of " + predictor.path, size);
  rules_.back() = {.clock = clock, .value = leaf, .place = place, .reads_old = true};
  predictor.plan = static_cast<int>(graph_[leaf].payload);
  system_.predictors.push_back(std::move(predictor));
  return leaf;
}

// Each after those whose moves reach it within a tick, by formulas or through unknowns.
bool Sampling::OrderPredictors(const Equations& equations, Equations::Host& host) {
  std::vector<engine::Predictor>& predictors = system_.predictors;
  const auto& blocks = equations.blocks();
  const auto needs = [&](int number, std::vector<int>& needed) {
    expr::NodeSet seen;
    for (std::vector<NodeId> roots = predictors[number].given; !roots.empty();) {
      const auto is_seen = [&](NodeId id) { return seen.contains(id); };
      for (const NodeId id : expr::NodesNeededBy(graph_, std::exchange(roots, {}), is_seen)) {
        const expr::Node node = graph_[id];
        if (!seen.insert(id).second) continue;
        if (node.op == Op::kUnknown) {
          const auto block =
              std::ranges::upper_bound(blocks, static_cast<std::size_t>(node.payload), {},
                                       &Equations::Block::end_of_unknowns);
          for (auto r = block->first_residual; r < block->end_of_residuals; ++r)
            roots.push_back(system_.residuals[r]);
        }
        if (node.op != Op::kHeld) continue;
        const auto other = std::ranges::find(predictors, node.payload, &engine::Predictor::plan);
        if (other != predictors.end())
          needed.push_back(static_cast<int>(other - predictors.begin()));
      }
    }
  };
  bool has_loop = false;
  const std::vector<int> order =
      OrderByNeeds(static_cast<int>(predictors.size()), needs, [&](std::span<const int> cycle) {
        const engine::Predictor& first = predictors[cycle[0]];
        host.Refuse({.place = rules_[first.plan].place, .path = first.path},
                    "what this controller reads depends on its own move within the same tick; "
                    "break the loop with std.unit_delay, or with a variable under `updates`");
        return !(has_loop = true);
      });
  if (has_loop) return false;
  std::vector<engine::Predictor> ordered;
  for (const int number : order) ordered.push_back(std::move(predictors[number]));
  predictors = std::move(ordered);
  return true;
}

// An unknown that a tick both changes and reads has to be solved for a second time, as it will be.
void Sampling::CopyUnknowns(Equations& equations, expr::NodeMap& after) {
  const std::vector<Equations::Block> blocks = equations.blocks();
  const auto residuals_of = [&](const Equations::Block& block) {
    return std::span(system_.residuals).first(block.end_of_residuals).subspan(block.first_residual);
  };
  const auto leaf = [&](std::size_t u) {
    return graph_.Leaf(Op::kUnknown, static_cast<std::int64_t>(u), system_.unknowns[u].size);
  };
  expr::NodeSet read;
  const auto note = [&](std::span<const NodeId> roots) {
    const std::vector<NodeId> nodes =
        expr::NodesNeededBy(graph_, roots, [&](NodeId id) { return read.contains(id); });
    read.insert(nodes.begin(), nodes.end());
  };
  for (const Rule& rule : rules_) note({&rule.value, 1});
  for (const engine::Predictor& each : system_.predictors) note(each.given);
  std::vector<Equations::Block> needed;
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
    bool is_read = false;
    for (auto u = block->first_unknown; u < block->end_of_unknowns; ++u)
      is_read |= read.contains(leaf(u));
    if (!is_read) continue;
    note(residuals_of(*block));
    needed.push_back(*block);
  }
  for (auto block = needed.rbegin(); block != needed.rend(); ++block) {
    const auto is_changed = [&](NodeId id) {
      return expr::IsLeaf(graph_[id].op) && after.contains(id) && after.at(id) != id;
    };
    if (expr::Dependents(graph_, residuals_of(*block), is_changed).empty()) continue;
    for (auto u = block->first_unknown; u < block->end_of_unknowns; ++u)
      after[leaf(u)] = equations.AddUnknown(system_.unknowns[u]);
    const engine::Unknown& first = system_.unknowns[block->first_unknown];
    for (const NodeId residual : residuals_of(*block))
      equations.Add({expr::Substitute(graph_, residual, after), first.equations, {}, first.path});
  }
}

bool Sampling::Finish(Equations& equations, Equations::Host& host) {
  std::vector<NodeId> leaves;
  expr::NodeMap after;
  for (std::size_t h = 0; Rule & rule : rules_) {
    engine::Held& held = system_.held[h];
    if (rule.variable >= 0) held.initial = system_.held[rule.variable].initial;
    rule.value = equations.Resolved(rule.value);
    leaves.push_back(graph_.Leaf(Op::kHeld, static_cast<std::int64_t>(h++), held.size));
    after[leaves.back()] = held.next = equations.AddUnknown({held.path, held.size});
  }
  std::vector<NodeId*> values;
  for (Rule& rule : rules_) values.push_back(&rule.value);
  for (engine::Predictor& each : system_.predictors) {
    for (NodeId& given : each.given) values.push_back(&(given = equations.Resolved(given)));
  }
  const std::span given_values = std::span(values).subspan(rules_.size());
  expr::Assign(values, SnappedToJumps(graph_, expr::NodesAt(values)));
  CopyUnknowns(equations, after);
  for (std::size_t h = 0; const Rule& rule : rules_) {
    engine::Held& held = system_.held[h];
    NodeId value = rule.reads_old ? rule.value : expr::Substitute(graph_, rule.value, after);
    const int clock = held.clock = clock_numbers_.at(rule.clock);
    const int size = graph_.size(system_.clocks[clock].period);
    if (system_.clocks.size() > 1 || size != expr::kScalar)
      value = graph_.Make(Op::kSelect, {graph_.Leaf(Op::kTick, clock, size), value, leaves[h]});
    equations.Add({graph_.Make(Op::kSubtract, {held.next, value}),
                   "the algebraic loop through " + held.path, rule.place, held.path},
                  held.next);
    ++h;
  }
  for (NodeId* const given : given_values) *given = expr::Substitute(graph_, *given, after);
  if (!equations.Solve(host)) return false;
  for (NodeId* const given : given_values) *given = equations.Resolved(*given);
  return OrderPredictors(equations, host);
}

}  // namespace malkus::language
