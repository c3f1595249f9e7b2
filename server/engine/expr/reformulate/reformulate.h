#pragma once

#include <span>
#include <vector>

#include "server/engine/expr/evaluate.h"
#include "server/engine/expr/graph.h"

namespace malkus::expr {

struct Reformulation {
  // For each node that the graph had, the node to compute in its place.
  std::vector<NodeId> replacements;
  // For each node that it has now, the one as written that it is a part of.
  std::vector<NodeId> origins;

  NodeId operator()(NodeId written) const {
    return written == kNoNode ? kNoNode : replacements[written];
  }
};

// Adds to the graph, for each formula that doubles would get wrong, one that has the value that it
// has on paper: docs/formulas.md lists them. Choices are ordinary conditions and kinks.
//
// The parameters' present values may prompt a rewrite, which then holds for all values. Each rule
// looks a bounded way below a node, so the time is linear. kNoNode among the roots is ignored.
Reformulation Reformulate(Graph& graph, std::span<const NodeId> roots,
                          const Evaluator::Leaves& parameters);

}  // namespace malkus::expr
