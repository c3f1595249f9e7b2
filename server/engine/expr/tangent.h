#pragma once

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/engine/expr/expr.h"

namespace malkus::expr {

// Forward differentiation along several directions at once.
//
// A node's *tangent* comes in *pieces*. That of a scalar is one array with an element for each
// direction, so the code for it does not grow with their number. That of an array is an array for
// each direction. With one direction, a scalar's is a scalar.
class Tangent {
 public:
  using Pieces = std::vector<NodeId>;

  Tangent(Graph& graph, int directions) : graph_(graph), directions_(directions) {}

  // Of the tangent of a node of that size.
  int PieceCount(int size) const { return size == kScalar ? 1 : directions_; }
  int PieceSize(int size) const { return size != kScalar || directions_ == 1 ? size : directions_; }

  // Gives a node, usually a leaf, its tangent. Every other leaf stands still.
  void Set(NodeId node, Pieces pieces) { known_[node] = std::move(pieces); }
  Pieces Of(NodeId root);
  // Whether the tangent is zero by the form of the node.
  bool IsStill(NodeId root);

 private:
  Pieces Compute(Expr u);
  NodeId Along(NodeId id, int direction);

  Graph& graph_;
  int directions_;
  absl::flat_hash_map<NodeId, Pieces> known_;  // A zero has no pieces.
};

}  // namespace malkus::expr
