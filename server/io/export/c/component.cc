#include "server/io/export/c/component.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/rewrite.h"
#include "server/language/flatten/component.h"
#include "server/language/flatten/recorded_value.h"

namespace malkus::exporter {
namespace {

using expr::NodeId;
using expr::Op;

// Keeps the parts of a system that one component's columns, events and equations reach.
class Pruner {
 public:
  Pruner(const language::Flattened& flattened, const std::string& path)
      : whole_(flattened.system), inputs_(flattened.inputs), path_(path) {}

  void Run(Component& component) {
    engine::System& part = component.system = whole_;
    std::erase_if(part.events, [&](const engine::Event& each) { return !IsOwn(each.path); });
    std::erase_if(part.residuals, [&](NodeId id) { return !IsOwnResidual(id); });
    std::erase_if(part.predictors,
                  [&](const engine::Predictor& each) { return !IsOwn(each.path); });
    for (const engine::Predictor& each : part.predictors) Reach(Op::kHeld, each.plan);
    part.variables.clear();
    part.held.clear();
    part.delays.clear();
    part.unknowns.clear();
    part.clocks.clear();
    for (const engine::Named& column : part.columns) pending_.push_back(column.node);
    for (const NodeId* place : OtherFormulasOf(part)) pending_.push_back(*place);
    for (const engine::Event& event : part.events) {
      for (const engine::Assignment& each : event.set) Reach(Op::kState, each.variable);
    }
    Close();
    Renumber(component);
    Rename(part);
  }

 private:
  bool IsOwn(const std::string& path) const { return language::IsWithin(path, path_); }

  bool IsOwnResidual(NodeId residual) const {
    const expr::Graph& graph = whole_.graph;
    return std::ranges::all_of(expr::NodesNeededBy(graph, {&residual, 1}), [&](NodeId id) {
      return graph[id].op != Op::kUnknown || IsOwn(whole_.unknowns[graph[id].payload].path);
    });
  }

  void Reach(Op op, std::int64_t number) {
    if (!reached_[op].insert(static_cast<int>(number)).second) return;
    if (op == Op::kState) pending_.push_back(whole_.variables[number].rate);
    if (op == Op::kHeld) {
      pending_.push_back(whole_.held[number].next);
      Reach(Op::kTick, whole_.held[number].clock);
    }
    if (op == Op::kDelayed) {
      const engine::Delay& delay = whole_.delays[number];
      pending_.insert(pending_.end(), {delay.signal, delay.lag, delay.before});
    }
  }

  void Close() {
    const expr::Graph& graph = whole_.graph;
    const auto is_seen = [&](NodeId id) { return seen_.contains(id); };
    while (!pending_.empty()) {
      for (const NodeId id : expr::NodesNeededBy(graph, std::exchange(pending_, {}), is_seen)) {
        if (seen_.insert(id).second && IsLeaf(graph[id].op) && graph[id].varies)
          Reach(graph[id].op, graph[id].payload);
      }
    }
  }

  // Whether those clocks have one period and one offset, as a chain of standard blocks may.
  bool TickTogether(const std::set<int>& clocks) const {
    const auto agree = [&](NodeId one, NodeId other) {
      return whole_.graph.size(one) == expr::kScalar &&
             language::ConstantValues(whole_, one) == language::ConstantValues(whole_, other);
    };
    return std::ranges::all_of(clocks, [&](int i) {
      const engine::Clock& first = whole_.clocks[*clocks.begin()];
      const engine::Clock& each = whole_.clocks[i];
      return agree(each.period, first.period) && agree(each.offset, first.offset);
    });
  }

  void Renumber(Component& component) {
    engine::System& part = component.system;
    expr::Graph& graph = part.graph;
    expr::NodeMap leaves;
    const auto keep = [&](Op op, int number, int size, const auto& from, auto& to) {
      leaves[graph.Leaf(op, number, size)] = graph.Leaf(op, std::ssize(to), size);
      to.push_back(from[number]);
      return static_cast<int>(to.size()) - 1;
    };
    std::map<int, int> variables;
    for (const int i : reached_[Op::kState]) {
      const engine::Variable& each = whole_.variables[i];
      if (!std::ranges::binary_search(inputs_, i)) {
        variables[i] = keep(Op::kState, i, each.size, whole_.variables, part.variables);
        continue;
      }
      component.inputs.push_back(static_cast<int>(part.parameters.size()));
      part.parameters.push_back({each.path, std::vector<double>(expr::ElementCount(each.size))});
      leaves[graph.State(i, each.size)] = graph.Parameter(component.inputs.back(), each.size);
    }
    std::map<int, int> clocks;
    const bool is_one_tick = reached_[Op::kTick].size() > 1 && part.variables.empty() &&
                             part.events.empty() && part.residuals.empty() &&
                             reached_[Op::kDelayed].empty() && TickTogether(reached_[Op::kTick]);
    for (const int i : reached_[Op::kTick]) {
      const int size = graph.size(whole_.clocks[i].period);
      const bool is_joined = is_one_tick && !part.clocks.empty();
      clocks[i] = is_joined ? 0 : keep(Op::kTick, i, size, whole_.clocks, part.clocks);
      if (is_one_tick || (reached_[Op::kTick].size() == 1 && size == expr::kScalar))
        leaves[graph.Leaf(Op::kTick, i, size)] = graph.Constant(1);
    }
    for (const int i : reached_[Op::kHeld]) {
      keep(Op::kHeld, i, whole_.held[i].size, whole_.held, part.held);
      part.held.back().clock = clocks.at(whole_.held[i].clock);
    }
    for (engine::Predictor& each : part.predictors) {
      const std::set<int>& held = reached_[Op::kHeld];
      each.plan = static_cast<int>(std::distance(held.begin(), held.find(each.plan)));
    }
    for (const int i : reached_[Op::kDelayed])
      keep(Op::kDelayed, i, graph.size(whole_.delays[i].signal), whole_.delays, part.delays);
    for (const int i : reached_[Op::kUnknown])
      keep(Op::kUnknown, i, whole_.unknowns[i].size, whole_.unknowns, part.unknowns);
    for (engine::Event& event : part.events) {
      for (engine::Assignment& each : event.set) each.variable = variables.at(each.variable);
    }
    std::erase_if(part.definitions, [&](const engine::Named& each) {
      return !IsOwn(each.name) || !seen_.contains(each.node);
    });
    std::vector<NodeId*> places = OtherFormulasOf(part);
    for (engine::Variable& each : part.variables) places.push_back(&each.rate);
    for (auto* list : {&part.columns, &part.definitions}) {
      for (engine::Named& each : *list) places.push_back(&each.node);
    }
    expr::Assign(places, Rewrite(graph, graph, expr::NodesAt(places), leaves));
  }

  void Rename(engine::System& part) const {
    const std::string prefix = path_ + ".";
    const auto shorten = [&](std::string& path) {
      // Some start with words, as "the update of" does.
      const std::size_t at = path.rfind(' ') + 1;
      if (path.compare(at, prefix.size(), prefix) == 0) path.erase(at, prefix.size());
    };
    const auto shorten_all = [&](auto& parts) {
      for (auto& each : parts) shorten(each.path);
    };
    shorten_all(part.variables);
    shorten_all(part.parameters);
    shorten_all(part.events);
    shorten_all(part.unknowns);
    shorten_all(part.clocks);
    shorten_all(part.held);
    shorten_all(part.delays);
    for (auto* list : {&part.columns, &part.definitions}) {
      for (engine::Named& each : *list) shorten(each.name);
    }
  }

  const engine::System& whole_;
  const std::vector<int>& inputs_;
  const std::string& path_;
  std::vector<NodeId> pending_;
  expr::NodeSet seen_;
  std::map<Op, std::set<int>> reached_;  // The numbers of each kind of leaf.
};

std::string WhyNeedsSolver(const Component& component) {
  const engine::System& system = component.system;
  const expr::Graph& graph = system.graph;
  if (system.clocks.empty()) return "it has no clock";
  if (!system.variables.empty() || !system.events.empty()) return "it has odes or events";
  if (!system.residuals.empty()) return "it has equations to solve";
  if (!system.delays.empty()) return "it calls delay() or start()";
  if (system.clocks.size() > 1 || graph.size(system.clocks[0].period) != expr::kScalar)
    return "it has several clocks";
  const auto flows = [&](NodeId id) {
    return graph[id].op == Op::kTime ||
           (graph[id].op == Op::kParameter &&
            std::ranges::binary_search(component.inputs, graph[id].payload));
  };
  for (const engine::Named& column : system.columns) {
    if (std::ranges::any_of(expr::NodesNeededBy(graph, {&column.node, 1}), flows))
      return "its output " + column.name + " changes between ticks";
  }
  return "";
}

}  // namespace

absl::StatusOr<Component> ComponentOf(const language::Analysis& analysis, const std::string& path) {
  Component component;
  Pruner(analysis.flattened(), path).Run(component);
  const engine::System& system = component.system;
  std::int64_t excess = 0;
  for (const engine::Unknown& each : system.unknowns) excess += expr::ElementCount(each.size);
  for (const NodeId id : system.residuals) excess -= expr::ElementCount(system.graph.size(id));
  if (excess != 0) {
    return absl::InvalidArgumentError(
        "the unknowns of " + path +
        " are solved together with those of other components, so it cannot stand alone");
  }
  component.needs_solver = WhyNeedsSolver(component);

  const bool is_root = path == language::kRootPath;
  const language::Instance& own = *std::ranges::find(
      analysis.network().instances, is_root ? "" : path, &language::Instance::path);
  component.model.set_name(is_root ? analysis.model().name() : path.substr(path.rfind('.') + 1));
  component.model.mutable_root()->set_description(own.plan->component->description());
  *component.model.mutable_root()->mutable_ports() = own.plan->component->ports();
  return component;
}

}  // namespace malkus::exporter
