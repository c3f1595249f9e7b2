#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "server/engine/expr/graph.h"

namespace malkus::expr {

// Computes nodes one by one, with no rewriting. It serves what is done once a run or once an
// event, and is the oracle against which generated code is tested.
class Evaluator {
 public:
  // Returns the elements of any leaf but a literal or kIndex. They are copied at once,
  // but for an array parameter's, which must stay as they are while the results are read.
  using Leaves = std::function<std::span<const double>(const Node&)>;

  // The graph must outlive the evaluator, and may grow meanwhile. The cost is that of the nodes
  // that the roots need, whatever the size of the graph.
  Evaluator(const Graph& graph, std::span<const NodeId> roots);

  void Evaluate(const Leaves& leaves);

  // The elements of a root, or of any node that a root needs, from the last Evaluate().
  std::span<const double> operator[](NodeId id) const;

  // The nodes that the roots need, in ascending order.
  const std::vector<NodeId>& nodes() const { return nodes_; }

 private:
  void Compute(NodeId id, std::span<double> out) const;

  const Graph* graph_;
  std::vector<NodeId> nodes_;
  std::vector<std::size_t> offsets_;  // Into values_, for each of nodes_ and the end.
  std::vector<double> values_;
  std::vector<const double*> places_;  // Of the array parameters, for each of nodes_; else null.
};

// The nodes that the roots need, in ascending order. kNoNode among the roots is ignored. A node
// for which `is_given` holds is listed, but does not need its operands.
std::vector<NodeId> NodesNeededBy(const Graph& graph, std::span<const NodeId> roots,
                                  const std::function<bool(NodeId)>& is_given = nullptr);

}  // namespace malkus::expr
