#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "server/engine/expr/graph.h"

namespace malkus::expr {

// The nodes nearest below the roots, up to about `most`, in ascending order. `parts` appends a
// node's operands, if they are of interest. A node whose operands are left out counts as an
// unknown, which can hide an identity but never invent one.
struct Nearby {
  NodeId id;
  bool is_unknown;
};
std::vector<Nearby> NodesNear(std::vector<NodeId> roots, int most,
                              absl::FunctionRef<void(NodeId, std::vector<NodeId>&)> parts);

// The position of a node in such a list, or -1.
int PositionOf(const std::vector<Nearby>& nodes, NodeId id);

}  // namespace malkus::expr
