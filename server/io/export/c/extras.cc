#include "server/io/export/c/extras.h"

#include <limits>
#include <string>
#include <utility>

#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/text.h"

namespace malkus::exporter {
namespace {

using expr::Expr;
using expr::kNoNode;
using expr::NodeId;
using expr::Op;

// The Jacobian is dense, and each delay has a history of its own.
constexpr int kMostUnknowns = 100;
constexpr int kMostDelays = 1000;

// y[i] + slope[i] (x - x[i]), each from a table that holds.
Expr InHeldTables(expr::Table table, Expr x) {
  const auto held = [&](const char* part, std::vector<double> keys, std::vector<double> values) {
    const int number =
        x.graph->AddTable({table.name + part, std::move(keys), std::move(values), /*hold=*/true});
    return Expr{x.graph, x.graph->Lookup(number, x)};
  };
  std::vector<double> slopes(table.x.size() + 1);
  for (std::size_t i = 1; i < table.x.size(); ++i)
    slopes[i] = (table.y[i] - table.y[i - 1]) / (table.x[i] - table.x[i - 1]);
  const Expr left = held(" x", table.x, table.x);
  const Expr value = held(" y", table.x, table.y);
  table.x.insert(table.x.begin(), std::numeric_limits<double>::lowest());
  return value + held(" slope", table.x, slopes) * (x - left);
}

// A kink as a choice between branches, so that its slope keeps to the same switch as its value.
NodeId AsChoice(expr::Graph& graph, NodeId id, std::span<const NodeId> x) {
  const auto at = [&](int which) { return Expr{&graph, x[which]}; };
  switch (graph[id].op) {
    case Op::kAbs:
      return Select(IsNegative(at(0)), -at(0), at(0));
    case Op::kMin:
      return Select(Call(Op::kLess, at(0), at(1)), at(0), at(1));
    case Op::kMax:
      return Select(Call(Op::kLess, at(0), at(1)), at(1), at(0));
    case Op::kMod:
      return at(0) - at(1) * Call(Op::kFloor, at(0) / at(1));
    case Op::kTable: {
      const expr::Table& table = graph.tables()[graph[id].payload];
      return table.hold ? kNoNode : InHeldTables(table, at(0));
    }
    default:
      return kNoNode;
  }
}

// A running error analysis: each operation adds its own rounding to that of its operands.
std::vector<NodeId> SizesOfRounding(expr::Graph& graph, std::span<const NodeId> roots) {
  expr::NodeMap sizes;
  return Rewrite(graph, graph, roots, sizes, [&](NodeId id, std::span<const NodeId> of_operands) {
    const Expr node{&graph, id};
    if (!graph[id].varies) return graph.Broadcast(node.Literal(0), node.size());
    if (const NodeId moved = ApplyRearrangement(graph, id, of_operands); moved != kNoNode)
      return graph.Broadcast(moved, node.size());
    Expr size = Abs(node);
    const bool is_smooth = IsElementWise(node.op()) && !JumpsOrKinks(node.op());
    for (int i = 0; is_smooth && i < std::ssize(of_operands); ++i) {
      const Expr own{&graph, of_operands[i]};
      if (!own.IsZero()) size = size + Abs(Partial(node, i)) * own;
    }
    return size.id;
  });
}

class ExtrasMaker {
 public:
  ExtrasMaker(engine::System& system, std::span<const int> inputs)
      : system_(system), graph_(system.graph), inputs_(inputs.begin(), inputs.end()) {}

  CExtras Run() && {
    AddTicks();
    AddStarts();
    AddUnknowns();
    AddDelays();
    std::vector<NodeId*> places = OtherFormulasOf(system_);
    for (engine::Variable& each : system_.variables) places.push_back(&each.rate);
    for (auto* list : {&system_.columns, &system_.definitions}) {
      for (engine::Named& each : *list) places.push_back(&each.node);
    }
    for (auto* list : {&extras_.next_held, &extras_.start_values}) {
      for (NodeId& each : *list) places.push_back(&each);
    }
    expr::Assign(places, Rewrite(graph_, graph_, expr::NodesAt(places), leaves_));
    Linearise();
    return std::move(extras_);
  }

 private:
  NodeId Add(CExtras::Group& group, std::string path, int size, NodeId initial = kNoNode,
             NodeId rate = kNoNode) {
    const auto or_zero = [&](NodeId id) {
      return graph_.Broadcast(id == kNoNode ? graph_.Constant(0) : id, size);
    };
    if (group.count == 0) group.first = system_.variables.size();
    group.count += expr::ElementCount(size);
    system_.variables.push_back({std::move(path), size, or_zero(rate), or_zero(initial)});
    return graph_.State(static_cast<int>(system_.variables.size()) - 1, size);
  }
  void Replace(Op op, std::int64_t number, NodeId by) {
    leaves_[graph_.Leaf(op, number, graph_.size(by))] = by;
  }

  void AddTicks() {
    if (system_.held.empty()) return;
    for (int h = 0; const engine::Held& each : system_.held) {
      Replace(Op::kHeld, h++, Add(extras_.held, each.path, each.size, each.initial));
      extras_.next_held.push_back(graph_.Broadcast(each.next, each.size));
    }
    for (int c = 0; const engine::Clock& each : system_.clocks) {
      Replace(Op::kTick, c++, Add(extras_.clocks, each.path, graph_.size(each.period)));
      extras_.periods.push_back(each.period);
      extras_.offsets.push_back(each.offset);
    }
  }

  // Before the start, a delay with no third argument is start() of its first.
  void AddStarts() {
    for (engine::Delay& each : system_.delays) {
      if (each.before != kNoNode) continue;
      each.before = Add(extras_.starts, "start in " + each.path, graph_.size(each.signal));
      extras_.start_values.push_back(each.signal);
    }
  }

  void AddUnknowns() {
    std::vector<NodeId> residuals;
    for (const NodeId id : system_.residuals) {
      if (graph_.size(id) == expr::kScalar) residuals.push_back(id);
      for (int i = 0; i < graph_.size(id); ++i) residuals.push_back(graph_.Element(id, i));
    }
    for (int u = 0; const engine::Unknown& each : system_.unknowns) {
      const auto own = std::span(residuals).subspan(extras_.unknowns.count);
      const NodeId residual =
          each.size == expr::kScalar ? own[0] : graph_.Make(Op::kArray, own.first(each.size));
      Replace(Op::kUnknown, u++, Add(extras_.unknowns, each.path, each.size, each.guess, residual));
    }
  }

  void AddDelays() {
    std::vector<NodeId> signals;
    std::vector<NodeId> values;
    for (const engine::Delay& each : system_.delays) signals.push_back(each.signal);
    const expr::NodeSet flowing = Dependents(graph_, signals, [&](NodeId id) {
      if (graph_[id].op == Op::kParameter) return inputs_.contains(graph_[id].payload);
      return IsLeaf(graph_[id].op) && graph_[id].varies && graph_[id].op != Op::kHeld;
    });
    for (const engine::Delay& each : system_.delays) {
      if (each.lag == kNoNode) continue;
      const int size = graph_.size(each.signal);
      values.push_back(Add(extras_.delayed, "delay in " + each.path, size, kNoNode, each.signal));
      extras_.is_stepwise.resize(extras_.delayed.count, !flowing.contains(each.signal));
    }
    auto value = values.begin();
    for (int d = 0; const engine::Delay& each : system_.delays) {
      NodeId whole = Substitute(graph_, each.before, leaves_);
      if (each.lag != kNoNode) {
        const NodeId early = Add(extras_.early, "early delay in " + each.path,
                                 graph_.size(each.signal), graph_.Constant(1), each.lag);
        whole = graph_.Make(Op::kSelect, {early, whole, *value++});
      }
      Replace(Op::kDelayed, d++, whole);
    }
  }

  void Linearise() {
    std::vector<NodeId*> places;
    expr::NodeMap direction;
    for (std::size_t u = 0; u < system_.unknowns.size(); ++u) {
      const int number = static_cast<int>(extras_.unknowns.first + u);
      const int size = system_.variables[number].size;
      places.push_back(&system_.variables[number].rate);
      direction[graph_.State(number, size)] = graph_.Leaf(Op::kInput, number, size);
    }
    const auto is_unknown = [&](NodeId id) { return direction.contains(id); };
    expr::NodeSet moving = Dependents(graph_, expr::NodesAt(places), is_unknown);
    expr::NodeMap choices;
    const std::vector<NodeId> residuals = Rewrite(
        graph_, graph_, expr::NodesAt(places), choices, [&](NodeId id, std::span<const NodeId> x) {
          return moving.contains(id) ? AsChoice(graph_, id, x) : kNoNode;
        });
    expr::Assign(places, residuals);
    moving = Dependents(graph_, residuals, is_unknown);
    for (const NodeId id : NodesNeededBy(graph_, residuals)) {
      if (!moving.contains(id) || graph_[id].op == Op::kTable)
        direction[id] = graph_.Broadcast(graph_.Constant(0), graph_.size(id));
    }
    extras_.slopes = Differentiate(graph_, residuals, std::move(direction));
    extras_.sizes = SizesOfRounding(graph_, residuals);
  }

  engine::System& system_;
  expr::Graph& graph_;
  absl::flat_hash_set<std::int64_t> inputs_;
  CExtras extras_;
  expr::NodeMap leaves_;
};

}  // namespace

absl::StatusOr<CExtras> MakeExtras(engine::System& system, std::span<const int> inputs) {
  std::int64_t count = 0;
  for (const engine::Unknown& each : system.unknowns) {
    if ((count += expr::ElementCount(each.size)) <= kMostUnknowns) continue;
    return absl::InvalidArgumentError(expr::Cat("exported C solves for at most ", kMostUnknowns,
                                                " unknowns, and ", each.path, " makes more"));
  }
  count = 0;
  for (const engine::Delay& each : system.delays) {
    if (each.lag != kNoNode) count += expr::ElementCount(system.graph.size(each.signal));
    if (count <= kMostDelays) continue;
    return absl::InvalidArgumentError(expr::Cat("exported C holds at most ", kMostDelays,
                                                " delays, and ", each.path, " makes more"));
  }
  if (system.seed_parameter >= 0) {
    system.parameters[system.seed_parameter].path = "seed";
    system.parameters[system.seed_parameter + 1].path = "sweep_run";
  }
  return IsOrdinary(system) ? CExtras() : ExtrasMaker(system, inputs).Run();
}

}  // namespace malkus::exporter
