#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/engine/expr/expr.h"

// Linear systems, solved within a graph.
namespace malkus::expr {

// Up to this size Cramer's rule costs no more than elimination, and needs no choice of pivots.
inline constexpr int kLargestForCramer = 3;

struct LinearSolution {
  std::vector<NodeId> x;
  // Zero if the matrix is singular. For a constant matrix, also if it is so but for rounding.
  NodeId pivot = kNoNode;
};

// Of a x = b, where `a` goes row by row. The entries may be arrays of one size, whose elements are
// then systems of their own.
LinearSolution SolveByCramer(Graph& graph, std::span<const NodeId> a, std::span<const NodeId> b);

// Whether that system is singular whatever the values of all that varies. `has_zero` tells whether
// an element of a constant is zero.
bool IsAlwaysSingular(Graph& graph, std::span<const NodeId> a, const LinearSolution& solution,
                      absl::FunctionRef<bool(NodeId)> has_zero);

// The inverse of an n by n matrix, which is one array, row by row. So is the one x.
LinearSolution Invert(Expr a, int n);

// The row and the column of each element of a matrix that is one array.
struct Positions {
  Positions(Graph& graph, int rows, int columns);
  Expr row;
  Expr column;
};

}  // namespace malkus::expr
