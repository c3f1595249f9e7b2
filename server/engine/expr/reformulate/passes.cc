#include "server/engine/expr/reformulate/passes.h"

#include <algorithm>
#include <numeric>

#include "server/base/poll.h"

namespace malkus::expr {
namespace {

std::vector<NodeId> EveryNode(const Graph& graph) {
  std::vector<NodeId> nodes(graph.node_count());
  std::iota(nodes.begin(), nodes.end(), 0);
  return nodes;
}

}  // namespace

Passes::Passes(Graph& graph, std::span<const NodeId> roots, const Evaluator::Leaves& parameters)
    : graph_(graph),
      roots_(roots),
      parameters_(parameters),
      result_{EveryNode(graph), EveryNode(graph)} {
  FindNodes();
}

void Passes::FindNodes() {
  std::vector<bool> needed(graph_.node_count());
  for (const NodeId root : roots_) {
    if (root != kNoNode) needed[result_(root)] = true;
  }
  nodes_.clear();
  for (NodeId id = graph_.node_count() - 1; id >= 0; --id) {
    if (!needed[id]) continue;
    nodes_.push_back(id);
    for (const NodeId operand : graph_.operands(id)) needed[operand] = true;
  }
  std::ranges::reverse(nodes_);
}

bool Passes::UsesAnyOf(std::initializer_list<Op> ops) const {
  return std::ranges::any_of(nodes_,
                             [&](NodeId id) { return std::ranges::count(ops, graph_[id].op) > 0; });
}

void Passes::Run(const Rule& rule) {
  now_ = EveryNode(graph_);
  bool changed = false;
  std::vector<NodeId> operands;
  for (const NodeId id : nodes_) {
    base::Poll();
    const auto is_replaced = [&](NodeId operand) { return now_[operand] != operand; };
    if (changed && std::ranges::any_of(graph_.operands(id), is_replaced)) {
      operands.clear();
      for (const NodeId operand : graph_.operands(id)) operands.push_back(now_[operand]);
      now_[id] = graph_.Rebuild(graph_[id], operands);
      Attribute(id);
    }
    const NodeId replacement = rule({&graph_, id}, Now(id));
    if (replacement != kNoNode) {
      now_[id] = graph_.Broadcast(replacement, graph_.size(id));
      changed = true;
    }
    Attribute(id);
  }
  if (!changed) return;
  for (NodeId& each : result_.replacements) each = now_[each];
  FindNodes();
}

void Passes::Attribute(NodeId to) {
  const NodeId origin = result_.origins[to];
  result_.origins.resize(graph_.node_count(), origin);
}

Reformulation Reformulate(Graph& graph, std::span<const NodeId> roots,
                          const Evaluator::Leaves& parameters) {
  Passes passes(graph, roots, parameters);
  DivideOutMagnitudes(passes);
  SplitComparisons(passes);
  TakeLimitsOfLogarithms(passes);
  RemoveSingularities(passes);
  AvertOverflows(passes);
  return passes.Finish();
}

}  // namespace malkus::expr
