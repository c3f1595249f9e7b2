#pragma once

#include <span>
#include <vector>

#include "server/engine/expr/reformulate/reformulate.h"

namespace malkus::expr {

// An Evaluator that gives each node as written the value of its reformulation. An explanation of a
// failure can then quote the model's own formulas, and pass over an overflow that did no harm.
class PaperEvaluator {
 public:
  PaperEvaluator(const Graph& graph, std::span<const NodeId> roots,
                 const Evaluator::Leaves& parameters)
      : graph_(graph),
        reformulation_(Reformulate(graph_, roots, parameters)),
        values_(graph_, Replacements(NodesNeededBy(graph, roots))) {}
  PaperEvaluator(const PaperEvaluator&) = delete;
  PaperEvaluator& operator=(const PaperEvaluator&) = delete;

  void Evaluate(const Evaluator::Leaves& leaves) { values_.Evaluate(leaves); }
  std::span<const double> operator[](NodeId written) const {
    return values_[reformulation_(written)];
  }

 private:
  std::vector<NodeId> Replacements(std::vector<NodeId> nodes) const {
    for (NodeId& each : nodes) each = reformulation_(each);
    return nodes;
  }

  Graph graph_;
  Reformulation reformulation_;
  Evaluator values_;
};

}  // namespace malkus::expr
