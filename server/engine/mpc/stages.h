#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "server/engine/system/system.h"

namespace malkus::mpc {

// The leaf that stands for an argument of the optimiser's functions.
inline expr::NodeId ArgumentLeaf(expr::Graph& graph, int number) {
  return graph.Leaf(expr::Op::kInput, engine::Predictor::Argument(number), expr::kScalar);
}
inline bool IsArgument(const expr::Node& node) {
  return node.op == expr::Op::kInput && node.payload < 0;
}

// What a controller predicts with. The formulas may be arrays. They read the first arguments: the
// predicted state, the moves and the predicted time. Any other leaf keeps its value at the tick.
struct Formulas {
  std::vector<expr::NodeId> rates;
  expr::NodeId cost = expr::kNoNode;
  expr::NodeId final_cost = expr::kNoNode;
  std::vector<expr::NodeId> keep;  // No element may be above zero.
};

// Writes the predictor's functions, with their derivatives. It must have its sizes, and the given
// values that every predictor has. `spend` asks leave for so many more nodes; false if it is
// refused.
bool WriteFunctions(const Formulas& formulas, expr::Graph& graph, engine::Predictor& predictor,
                    const std::function<bool(std::int64_t)>& spend);

}  // namespace malkus::mpc
