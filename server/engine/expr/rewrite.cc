#include "server/engine/expr/rewrite.h"

#include <algorithm>
#include <vector>

#include "server/base/poll.h"
#include "server/engine/expr/evaluate.h"

namespace malkus::expr {

std::vector<NodeId> Rewrite(const Graph& from, Graph& to, std::span<const NodeId> roots,
                            NodeMap& map, const RewriteRule& rule) {
  std::vector<NodeId> operands;
  for (const NodeId id : NodesNeededBy(from, roots, [&](NodeId n) { return map.contains(n); })) {
    if (map.contains(id)) continue;
    operands.clear();
    for (const NodeId operand : from.operands(id)) operands.push_back(map.at(operand));
    const NodeId replacement = rule ? rule(id, operands) : kNoNode;
    map[id] = replacement != kNoNode ? replacement : to.Rebuild(from[id], operands);
  }
  std::vector<NodeId> results;
  for (const NodeId root : roots) results.push_back(root == kNoNode ? root : map.at(root));
  return results;
}

NodeId Substitute(Graph& graph, NodeId root, NodeMap& map, const RewriteRule& rule) {
  return Rewrite(graph, graph, {&root, 1}, map, rule)[0];
}

NodeSet Dependents(const Graph& graph, std::span<const NodeId> roots,
                   const std::function<bool(NodeId)>& is_source) {
  NodeSet dependents;
  for (const NodeId id : NodesNeededBy(graph, roots)) {
    base::Poll();
    const auto depends = [&](NodeId operand) { return dependents.contains(operand); };
    if (is_source(id) || std::ranges::any_of(graph.operands(id), depends)) dependents.insert(id);
  }
  return dependents;
}

}  // namespace malkus::expr
