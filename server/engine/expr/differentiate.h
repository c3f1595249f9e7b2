#pragma once

#include <span>
#include <vector>

#include "server/engine/expr/expr.h"
#include "server/engine/expr/rewrite.h"

namespace malkus::expr {

// The partial derivative of a smooth element-wise node with respect to one of its operands.
// Where a root has an infinite slope, at zero, this gives 0: an infinity would turn every
// derivative that it is multiplied into, even by zero, into NaN.
Expr Partial(Expr node, int operand);

// The derivative of a node, given those of its operands.
NodeId Derivative(Expr u, std::span<const NodeId> slopes);

// The derivatives of the roots along a direction, each of its root's size. `direction` maps nodes,
// usually leaves, to their derivatives; every other leaf stands still. Jumps have no slope, and a
// kink has that of the side that is in force.
std::vector<NodeId> Differentiate(Graph& graph, std::span<const NodeId> roots, NodeMap direction);

// The operation of a node that is linear in its array or branch operands (a roll, sum, element,
// gather or choice, ...), applied to `operands`. A condition or index is taken from the node.
// kNoNode for any other node.
NodeId ApplyRearrangement(Graph& graph, NodeId node, std::span<const NodeId> operands);

// Whether a node is an affine function of its moving operands, which `moving` holds.
bool IsAffineStep(const Graph& graph, NodeId id, const NodeSet& moving);

}  // namespace malkus::expr
