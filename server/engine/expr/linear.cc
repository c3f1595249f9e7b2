#include "server/engine/expr/linear.h"

#include <limits>

#include "server/engine/expr/nearby.h"
#include "server/engine/expr/rewrite.h"

namespace malkus::expr {
namespace {

constexpr double kRoundingOfPivot = 16 * std::numeric_limits<double>::epsilon();

// By Laplace's expansion. With a `sign` of 1 it is the permanent.
Expr Determinant(std::span<const Expr> a, int n, double sign) {
  if (n == 1) return a[0];
  Expr sum = a[0].Literal(0);
  for (int column = 0; column < n; ++column) {
    std::vector<Expr> minor;
    for (int i = n; i < n * n; ++i) {
      if (i % n != column) minor.push_back(a[i]);
    }
    const Expr term = a[column] * Determinant(minor, n - 1, sign);
    sum = column % 2 == 1 && sign < 0 ? sum - term : sum + term;
  }
  return sum;
}

// Zero if x is no more than the rounding of terms of that size.
Expr UnlessRounding(Expr x, Expr size) {
  return Select(Call(Op::kLessEqual, Abs(x), kRoundingOfPivot * size), x.Literal(0), x);
}

}  // namespace

Positions::Positions(Graph& graph, int rows, int columns)
    : row(Call(Op::kFloor,
               Expr{&graph, graph.Index(rows * columns)} / Expr{&graph, graph.Constant(columns)})),
      column(Expr{&graph, graph.Index(rows * columns)} - columns * row) {}

LinearSolution SolveByCramer(Graph& graph, std::span<const NodeId> a, std::span<const NodeId> b) {
  const int n = static_cast<int>(b.size());
  std::vector<Expr> entries;
  for (const NodeId id : a) entries.push_back({&graph, id});
  Expr determinant = Determinant(entries, n, -1);
  if (n > 1 && !graph[determinant].varies) {
    std::vector<Expr> sizes;
    for (const Expr entry : entries) sizes.push_back(Abs(entry));
    const Expr size = Determinant(sizes, n, 1);
    if (!graph[size].varies) determinant = UnlessRounding(determinant, size);
  }
  LinearSolution solution{.pivot = determinant};
  for (int column = 0; column < n; ++column) {
    std::vector<Expr> replaced = entries;
    for (int row = 0; row < n; ++row) replaced[row * n + column].id = b[row];
    solution.x.push_back(Determinant(replaced, n, -1) / determinant);
  }
  return solution;
}

// A rational function that is zero at random points is zero everywhere. Any other operation is
// given random values of its own, which can hide an identity but never invent one.
bool IsAlwaysSingular(Graph& graph, std::span<const NodeId> a, const LinearSolution& solution,
                      absl::FunctionRef<bool(NodeId)> has_zero) {
  if (!graph[solution.pivot].varies) return has_zero(solution.pivot);
  if (a.size() == 1) return false;
  constexpr int kMostNodes = 100;
  const std::vector<Nearby> nodes =
      NodesNear({a.begin(), a.end()}, kMostNodes, [&](NodeId id, std::vector<NodeId>& parts) {
        const Op op = graph[id].op;
        const bool is_rational = op == Op::kPower ? graph.AsConstant(graph.operand(id, 1)) == 2.0
                                 : op == Op::kGather
                                     ? !graph[graph.operand(id, 1)].varies
                                     : TraitsOf(op).course == Traits::Course::kArithmetic;
        if (graph[id].varies && is_rational && graph.operands(id).size() <= kMostNodes)
          parts.insert(parts.end(), graph.operands(id).begin(), graph.operands(id).end());
      });
  // At one scale, a term could be lost in the rounding of another.
  for (const double scale : {1.0, 1e-20, 1e20}) {
    NodeMap values;
    for (const auto [id, is_free] : nodes) {
      if (!is_free) continue;
      const Expr key{&graph, graph.Constant(static_cast<double>(values.size()))};
      const Expr element{&graph, graph.size(id) == kScalar ? key.id : graph.Index(graph.size(id))};
      values[id] = graph[id].varies ? (scale * (1 + Call(Op::kRandom, key, element))).id : id;
    }
    const std::vector<NodeId> sample = Rewrite(graph, graph, a, values);
    const std::vector<NodeId> zeros(solution.x.size(), graph.Constant(0));
    if (!has_zero(SolveByCramer(graph, sample, zeros).pivot)) return false;
  }
  return true;
}

// Gauss and Jordan's elimination on [a | 1], with a few operations on the whole array for each
// column. A pivot is the largest of its column, measured against its row as first given. `sizes`
// bounds the terms that have gone into each entry.
LinearSolution Invert(Expr a, int n) {
  Graph& graph = *a.graph;
  const auto number = [&](double x) { return a.Literal(x); };
  const auto at = [&](Expr m, Expr row, Expr column) {
    return Call(Op::kGather, m, 2 * n * row + column);
  };
  const auto equal = [](Expr x, Expr y) { return Call(Op::kEqual, x, y); };
  const Positions wide(graph, n, 2 * n);
  const Expr rows{&graph, graph.Index(n)};
  Expr scales = number(0);
  for (int j = 0; j < n; ++j) scales = Max(scales, Abs(Call(Op::kGather, a, j + n * rows)));
  Expr m =
      Select(Call(Op::kLess, wide.column, number(n)),
             Call(Op::kGather, a, n * wide.row + wide.column), equal(wide.column, n + wide.row)) /
      Call(Op::kGather, Max(scales, number(std::numeric_limits<double>::min())), wide.row);
  Expr sizes = Abs(m);
  Expr least = number(1);
  for (int k = 0; k < n; ++k) {
    const Expr here = number(k);
    const Expr candidates = Select(Call(Op::kLess, rows, here), number(-1), Abs(at(m, rows, here)));
    const Expr chosen = Call(
        Op::kSmallest, Select(equal(candidates, Call(Op::kLargest, candidates)), rows, number(n)));
    const Expr is_here = equal(wide.row, here);
    const Expr source = Select(is_here, chosen, Select(equal(wide.row, chosen), here, wide.row));
    m = at(m, source, wide.column);
    sizes = at(sizes, source, wide.column);
    const Expr pivot = UnlessRounding(at(m, here, here), at(sizes, here, here));
    const Expr scaled = at(m, here, wide.column) / pivot;
    const Expr taken = at(m, wide.row, here) * scaled;
    m = Select(is_here, scaled, m - taken);
    sizes = sizes + Abs(taken);
    // After a pivot of zero the rest are no numbers.
    least = Call(Op::kAnd, least, pivot);
  }
  const Positions square(graph, n, n);
  return {{at(m, square.row, n + square.column)}, least};
}

}  // namespace malkus::expr
