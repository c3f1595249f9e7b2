#pragma once

#include <functional>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "server/engine/expr/graph.h"

namespace malkus::expr {

using NodeMap = absl::flat_hash_map<NodeId, NodeId>;
using NodeSet = absl::flat_hash_set<NodeId>;

// Given a node and its rewritten operands, returns its replacement, or kNoNode to keep its
// operation.
using RewriteRule = std::function<NodeId(NodeId id, std::span<const NodeId> operands)>;

// Rewrites what the roots need, operands first, and records each node's replacement in `map`.
// A node that is in the map already is not entered. The two graphs may be one.
void Rewrite(const Graph& from, Graph& to, std::span<const NodeId> roots, NodeMap& map,
             const RewriteRule& rule = nullptr);

// The root with the nodes in `map` replaced. The map grows, which makes further calls cheap.
NodeId Substitute(Graph& graph, NodeId root, NodeMap& map);

// Of the nodes that the roots need, those that are or that use a node for which `is_source` holds.
NodeSet Dependents(const Graph& graph, std::span<const NodeId> roots,
                   const std::function<bool(NodeId)>& is_source);

}  // namespace malkus::expr
