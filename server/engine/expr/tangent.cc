#include "server/engine/expr/tangent.h"

#include <algorithm>

#include "server/base/poll.h"
#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/evaluate.h"

namespace malkus::expr {

Tangent::Pieces Tangent::Of(NodeId root) {
  if (!IsStill(root)) return known_.at(root);
  const int size = graph_.size(root);
  Pieces zeros(PieceCount(size), graph_.Broadcast(graph_.Constant(0), PieceSize(size)));
  return zeros;
}

bool Tangent::IsStill(NodeId root) {
  const auto is_known = [this](NodeId id) { return known_.contains(id); };
  for (const NodeId id : NodesNeededBy(graph_, {&root, 1}, is_known)) {
    if (!is_known(id)) Set(id, Compute({&graph_, id}));
  }
  return known_.at(root).empty();
}

Tangent::Pieces Tangent::Compute(Expr u) {
  const std::vector<NodeId> operands(graph_.operands(u).begin(), graph_.operands(u).end());
  const auto is_still = [this](NodeId id) { return known_.at(id).empty(); };
  if (std::ranges::all_of(operands, is_still)) return {};
  const auto is_scalar = [this](NodeId id) { return graph_.size(id) == kScalar; };
  const bool at_once = is_scalar(u) && std::ranges::all_of(operands, is_scalar);
  Pieces pieces;
  for (int j = 0; j < (at_once ? 1 : directions_); ++j) {
    base::Poll();
    std::vector<NodeId> slopes;
    for (const NodeId each : operands)
      slopes.push_back(at_once && !is_still(each) ? known_.at(each)[0] : Along(each, j));
    pieces.push_back(
        graph_.Broadcast(Derivative(u, slopes), at_once ? PieceSize(kScalar) : u.size()));
  }
  if (std::ranges::all_of(pieces, [this](NodeId id) { return graph_.AsConstant(id) == 0.0; }))
    return {};
  if (is_scalar(u) && pieces.size() > 1) return {graph_.Make(Op::kArray, pieces)};
  return pieces;
}

// Of the node's own size.
NodeId Tangent::Along(NodeId id, int direction) {
  const Pieces& pieces = known_.at(id);
  if (pieces.empty()) return graph_.Broadcast(graph_.Constant(0), graph_.size(id));
  if (graph_.size(id) != kScalar || directions_ == 1) return pieces[direction];
  return graph_.Element(pieces[0], direction);
}

}  // namespace malkus::expr
