#pragma once

#include <functional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "server/engine/expr/graph.h"

namespace malkus::expr {

using NodeMap = absl::flat_hash_map<NodeId, NodeId>;
using NodeSet = absl::flat_hash_set<NodeId>;

// Given a node and its rewritten operands, returns its replacement, or kNoNode to keep its
// operation.
using RewriteRule = std::function<NodeId(NodeId id, std::span<const NodeId> operands)>;

// Rewrites what the roots need, operands first, and returns the roots' replacements. Each node's is
// recorded in `map`, and a node that is there already is not entered. The two graphs may be one.
std::vector<NodeId> Rewrite(const Graph& from, Graph& to, std::span<const NodeId> roots,
                            NodeMap& map, const RewriteRule& rule = nullptr);

// The same for one root, within its graph. The map grows, which makes further calls cheap.
NodeId Substitute(Graph& graph, NodeId root, NodeMap& map, const RewriteRule& rule = nullptr);

// For rewriting the formulas that lie at several places.
inline std::vector<NodeId> NodesAt(std::span<NodeId* const> places) {
  std::vector<NodeId> nodes;
  for (const NodeId* place : places) nodes.push_back(*place);
  return nodes;
}
inline void Assign(std::span<NodeId* const> places, std::span<const NodeId> nodes) {
  for (std::size_t i = 0; i < places.size(); ++i) *places[i] = nodes[i];
}

// Of the nodes that the roots need, those that are or that use a node for which `is_source` holds.
NodeSet Dependents(const Graph& graph, std::span<const NodeId> roots,
                   const std::function<bool(NodeId)>& is_source);

}  // namespace malkus::expr
