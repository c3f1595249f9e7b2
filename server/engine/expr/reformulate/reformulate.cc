#include "server/engine/expr/reformulate/reformulate.h"

#include "server/engine/expr/reformulate/passes.h"

namespace malkus::expr {

Reformulation Reformulate(Graph& graph, std::span<const NodeId> roots,
                          const Evaluator::Leaves& parameters, Overflows overflows) {
  Passes passes(graph, roots, parameters);
  DivideOutMagnitudes(passes);
  SplitComparisons(passes);
  TakeLimitsOfLogarithms(passes);
  RemoveSingularities(passes);
  AvertOverflows(passes, overflows);
  return passes.Finish();
}

}  // namespace malkus::expr
