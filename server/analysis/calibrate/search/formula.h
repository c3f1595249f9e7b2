#pragma once

#include <cstdint>
#include <vector>

#include "server/engine/expr/graph.h"

namespace malkus::calibrate {

// A function of some numbers, with its derivatives. Argument k is the graph's parameter k.
struct Formula {
  expr::Graph graph;
  expr::NodeId value = expr::kNoNode;
  std::vector<expr::NodeId> partials;  // By each argument.
};

// In a size that is linear in the graph's, whose nodes are all scalars.
Formula WithPartials(expr::Graph graph, expr::NodeId value, int arguments);

// Where a formula gets an argument from.
struct Source {
  enum class Kind : std::uint8_t { kNumber, kQuantity, kColumn, kTime };

  Kind kind = Kind::kNumber;
  int index = 0;  // Of the quantity, or of the system's column.
  double number = 0;
};

// A formula of a row of a run. It is computed after the run, so that scaling factors, offsets and
// the noise's parameters need no tangents, and all measurements can share one compiled model.
struct Reading {
  int formula = 0;
  std::vector<Source> arguments;
};

}  // namespace malkus::calibrate
