#include "server/engine/codegen/rewrite/freeze.h"

#include <algorithm>
#include <numbers>

#include "server/engine/codegen/rewrite/singular_points.h"

namespace malkus::codegen {
namespace {

// The condition under which `user` looks at an operand, given that under which it is looked at.
Expr Demand(Expr user, int which, Expr active, const expr::NodeMap& frozen) {
  Graph& graph = *user.graph;
  const Op op = user.op();
  if (which > 0 && (op == Op::kSelect || op == Op::kAnd || op == Op::kOr)) {
    const Expr first{&graph, frozen.at(user.operand(0).id)};
    const Expr taken = op == Op::kOr || which == 2 ? Call(Op::kNot, first) : first;
    active = graph.AsConstant(active) == 1.0 ? taken : Call(Op::kAnd, active, taken);
  }
  if (op == Op::kRoll) return {&graph, graph.Roll(active, -graph[user].payload)};
  const bool same_elements =
      user.operand(which).size() == user.size() && (expr::IsElementWise(op) || which > 0);
  return same_elements ? active : Call(Op::kLargest, active);
}

Expr Either(Expr a, Expr b) {
  if (a.id == b.id || a.graph->AsConstant(a) == 1.0) return a;
  return a.graph->AsConstant(b) == 1.0 ? b : Call(Op::kOr, a, b);
}

}  // namespace

std::vector<NodeId> Freezer::FreezeRates(std::span<const NodeId> rates) {
  return Freeze(rates, Role::kJump, frozen_rates_);
}

std::vector<NodeId> Freezer::FreezeConditions(std::span<const NodeId> conditions) {
  expr::NodeMap frozen;
  return Freeze(conditions, Role::kEvent, frozen);
}

std::vector<NodeId> Freezer::Freeze(std::span<const NodeId> roots, Role jump,
                                    expr::NodeMap& frozen) {
  jump_ = jump;
  switches_of_.clear();
  const auto rule = [&](NodeId id, std::span<const NodeId> operands) {
    if (std::ranges::none_of(operands, [&](NodeId each) { return Moves(each); })) return kNoNode;
    current_ = id;
    const NodeId result = FreezeNode(id, operands);
    return result == kNoNode ? result : graph_.Broadcast(result, graph_.size(id));
  };
  std::vector<NodeId> results = expr::Rewrite(graph_, graph_, roots, frozen, rule);
  MarkActive(roots, frozen);
  return results;
}

NodeId Freezer::FreezeNode(NodeId id, std::span<const NodeId> operands) {
  const Op op = graph_[id].op;
  const auto x = [&](int i) { return Expr{&graph_, operands[i]}; };
  const Expr zero = x(0).Literal(0);
  if (IsRoot(graph_, id) && Moves(x(0))) {
    const Root root(graph_, operands);
    const Expr value = root.Clamped();
    const Expr one = zero.Literal(1);
    const Expr watched = root.WhereFractional(value, one);
    const Expr base = Broadcast(root.WhereFractional(x(0), one), value.size());
    Add(Kind::kRoot, Role::kKink, base).root = watched;
    return value;
  }
  switch (op) {
    case Op::kLess:
    case Op::kLessEqual:
    case Op::kEqual:
    case Op::kNotEqual:
      return Call(op, Side(x(0), x(1), jump_), zero);
    case Op::kSign:
      return Side(x(0), zero, jump_);
    case Op::kAbs:
      return Side(x(0), zero, Role::kKink) * x(0);
    case Op::kMin:
      return Select(IsNegative(Side(x(0), x(1), Role::kKink)), x(0), x(1));
    case Op::kMax:
      return Select(IsNegative(Side(x(0), x(1), Role::kKink)), x(1), x(0));
    case Op::kNot:
      return Call(op, FreezeTruth(x(0)));
    case Op::kAnd:
    case Op::kOr: {
      const Expr first = FreezeTruth(x(0));
      return Call(op, first, FreezeTruth(x(1)));
    }
    case Op::kSelect:
      return Select(FreezeTruth(x(0)), x(1), x(2));
    case Op::kFloor:
      return ModeOf(Add(Kind::kInteger, jump_, x(0)));
    case Op::kSearch:
      return ModeOf(Add(Kind::kInterval, jump_, x(1), x(0)));
    case Op::kSmallest:
    case Op::kLargest:
      return FreezeExtreme(op, x(0));
    case Op::kAtan2:
      return FreezeAtan2(x(0), x(1));
    default:
      return kNoNode;
  }
}

Expr Freezer::FreezeTruth(Expr x) { return Moves(x) ? Side(x, x.Literal(0), jump_) : x; }

// In the left half plane the angle is ±π + atan2(-y, -x), which is smooth across the branch cut.
Expr Freezer::FreezeAtan2(Expr y, Expr x) {
  const Expr zero = x.Literal(0);
  const Expr left = IsNegative(Side(x, zero, Role::kKink));
  const Expr below = IsNegative(Side(y, zero, Role::kKink));
  const Expr turn = Select(below, x.Literal(-std::numbers::pi), x.Literal(std::numbers::pi));
  return left * turn + Call(Op::kAtan2, Select(left, -y, y), Select(left, -x, x));
}

Expr Freezer::FreezeExtreme(Op op, Expr x) {
  // The guards read the switch's own mode, so it is known by the array until it has one.
  Switch& added = Add(Kind::kLeader, Role::kKink, op == Op::kLargest ? x : -x);
  const Expr leader = Call(Op::kGather, x, ModeOf(added));
  added.guard = op == Op::kLargest ? leader - x : x - leader;
  added.state_offset = -1;
  return leader;
}

// The sign of a - b. It shares a switch with that of b - a, and that of k*x with that of x.
Expr Freezer::Side(Expr a, Expr b, Role role) {
  Expr difference = a - b;
  if (!Moves(difference)) return Call(Op::kSign, difference);
  Expr sign = a.Literal(1);
  for (Op op = difference.op(); op == Op::kNegate || op == Op::kMultiply; op = difference.op()) {
    const int moving = Moves(difference.operand(0)) ? 0 : 1;
    const Expr factor = op == Op::kNegate ? a.Literal(-1) : difference.operand(1 - moving);
    if (Moves(factor)) break;
    sign = sign * Call(Op::kSign, factor);
    difference = difference.operand(moving);
  }
  const bool subtracts = difference.op() == Op::kSubtract;
  const Expr reverse = subtracts ? difference.operand(1) - difference.operand(0) : difference;
  const auto is_known = [&](Expr guard, Role as) {
    return known_.contains(std::tuple(Kind::kSign, as, guard.id, kNoNode));
  };
  const bool reversed = subtracts && is_known(reverse, role);
  Switch& side = Add(Kind::kSign, role, reversed ? reverse : difference);
  side.may_stick =
      role == Role::kEvent && (is_known(difference, Role::kJump) || is_known(reverse, Role::kJump));
  return (reversed ? -sign : sign) * ModeOf(side);
}

Switch& Freezer::Add(Kind kind, Role role, Expr guard, NodeId breakpoints) {
  std::vector<Switch>& switches = system_.switches;
  const auto [entry, is_new] = known_.try_emplace(std::tuple(kind, role, guard.id, breakpoints),
                                                  static_cast<int>(switches.size()));
  switches_of_[current_].push_back(entry->second);
  if (!is_new) return switches[entry->second];
  Switch& added = switches.emplace_back(Switch{kind, role, guard.size()});
  added.offset = system_.point.guards.Add(added.size);
  added.guard = guard;
  added.mode = Load(graph_, system_.point.Of(PointLayout::PerGuard::kMode) + added.offset,
                    kind == Kind::kLeader ? kScalar : added.size);
  added.breakpoints = breakpoints;
  Classify();
  if (role == Role::kEvent && reads_modes_[guard]) {
    for (const NodeId id : expr::NodesNeededBy(graph_, {&guard.id, 1})) {
      if (const auto read = switch_of_mode_.find(id); read != switch_of_mode_.end())
        added.reads.push_back(read->second);
    }
  }
  switch_of_mode_[added.mode] = entry->second;
  added.origin = algebra_.OriginOf(current_);
  if (system_.IsMovingLeaf(guard) &&
      AddressOf(graph_[guard]).offset < PointLayout::kState + system_.point.state.size()) {
    added.state_offset =
        std::max<std::int64_t>(-1, AddressOf(graph_[guard]).offset - PointLayout::kState);
  }
  return added;
}

// Passes down, from the roots, the condition under which each node's value matters. A guard that is
// defined everywhere is simply always watched.
void Freezer::MarkActive(std::span<const NodeId> roots, const expr::NodeMap& frozen) {
  const expr::NodeSet above_switches =
      expr::Dependents(graph_, roots, [&](NodeId id) { return switches_of_.contains(id); });
  const NodeId always = graph_.Constant(1);
  const auto include = [&](NodeId& condition, NodeId more) {
    condition = condition == kNoNode ? more : Either({&graph_, condition}, {&graph_, more}).id;
  };
  expr::NodeMap active;
  for (const NodeId root : roots) active[root] = always;
  const std::vector<NodeId> nodes = expr::NodesNeededBy(graph_, roots);
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    if (!above_switches.contains(*id)) continue;
    const Expr condition{&graph_, active.at(*id)};
    if (IsRoot(graph_, *id) && condition.id == always) always_guarded_.insert(*id);
    for (const int index : switches_of_[*id]) {
      Switch& each = system_.switches[index];
      const bool may_rest = each.kind == Kind::kRoot || MayBeUndefined(each.guard);
      const bool fits = condition.size() == each.size;
      include(each.active, !may_rest ? always : fits ? condition : Call(Op::kLargest, condition));
    }
    for (int i = 0; i < static_cast<int>(graph_.operands(*id).size()); ++i) {
      const NodeId operand = graph_.operand(*id, i);
      if (!above_switches.contains(operand)) continue;
      const Expr demand = Demand({&graph_, *id}, i, condition, frozen);
      include(active.try_emplace(operand, kNoNode).first->second, demand);
    }
  }
}

bool Freezer::Moves(NodeId id) {
  Classify();
  return moves_[id];
}

bool Freezer::MayBeUndefined(NodeId id) {
  Classify();
  return may_be_undefined_[id];
}

void Freezer::Classify() {
  for (auto id = static_cast<NodeId>(moves_.size()); id < graph_.node_count(); ++id) {
    bool moves = system_.IsMovingLeaf(id);
    bool undefined = HasPolesOrEdges(graph_, id);
    bool reads_modes = graph_[id].op == Op::kInput && !moves;
    for (const NodeId operand : graph_.operands(id)) {
      moves = moves || moves_[operand];
      undefined = undefined || may_be_undefined_[operand];
      reads_modes = reads_modes || reads_modes_[operand];
    }
    moves_.push_back(moves);
    may_be_undefined_.push_back(undefined);
    reads_modes_.push_back(reads_modes);
  }
}

}  // namespace malkus::codegen
