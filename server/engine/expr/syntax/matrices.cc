#include "server/engine/expr/syntax/matrices.h"

#include "server/engine/expr/linear.h"

namespace malkus::expr {

// Entries that are written out may be zeros, which then cost nothing.
bool Matrices::IsTakenApart(const Value& a, std::int64_t work) const {
  constexpr std::int64_t kSmall = 64;
  return !a.elements.empty() || work <= kSmall || graph_[a.node].op == Op::kArray;
}

std::optional<Value> Matrices::Product(const Value& a, const Value& b) {
  const int rows = std::max(a.rows, 1);
  const int inner = a.length / rows;
  const int columns = b.length / inner;
  const std::int64_t size = std::int64_t{rows} * columns;
  const Shape shape{a.rows + b.rows == 0 ? kScalar : static_cast<int>(size),
                    b.rows > 0 ? a.rows : 0};
  std::vector<NodeId> terms;
  if (!IsTakenApart(a, size * inner) && b.elements.empty() && size > 1) {
    if (!scope_.Spend(8 * std::int64_t{inner} + size * inner / 16) || size > kLongestArray)
      return std::nullopt;
    const Positions at(graph_, rows, columns);
    for (int j = 0; j < inner; ++j) {
      const Expr right = columns == 1
                             ? Expr{&graph_, ElementOf(graph_, b, j)}
                             : Call(Op::kGather, {&graph_, b.node}, j * columns + at.column);
      terms.push_back(Call(Op::kGather, {&graph_, a.node}, j + inner * at.row) * right);
    }
    return Value{graph_.AddAll(terms), shape.length, {}, shape.rows};
  }
  if (!scope_.Spend(2 * size * inner)) return std::nullopt;
  std::vector<NodeId> entries;
  for (int i = 0; i < size; ++i) {
    terms.clear();
    for (int j = 0; j < inner; ++j) {
      terms.push_back(
          graph_.Make(Op::kMultiply, {ElementOf(graph_, a, i / columns * inner + j),
                                      ElementOf(graph_, b, j * columns + i % columns)}));
    }
    entries.push_back(graph_.AddAll(terms));
  }
  return FromElements(graph_, std::move(entries), shape);
}

std::optional<Value> Matrices::Transpose(const Value& a) {
  if (a.rows == 0) return a;
  const int columns = a.columns();
  if (!IsTakenApart(a, a.length)) {
    const Positions at(graph_, columns, a.rows);
    return Value{
        Call(Op::kGather, {&graph_, a.node}, columns * at.column + at.row), a.length, {}, columns};
  }
  if (!scope_.Spend(a.length)) return std::nullopt;
  std::vector<NodeId> entries;
  for (int i = 0; i < a.length; ++i)
    entries.push_back(ElementOf(graph_, a, i % a.rows * columns + i / a.rows));
  return FromElements(graph_, std::move(entries), {a.length, columns});
}

// A small system has a closed form, and a constant matrix is inverted once a run. Any other becomes
// equations, for the solver.
std::optional<Value> Matrices::Solve(const Value& a, const Value& b, bool& is_singular) {
  const int n = a.rows;
  if (n > kLargestForCramer && a.elements.empty() && !graph_[a.node].varies) {
    if (!scope_.Spend(40 * std::int64_t{n} + std::int64_t{n} * a.length / 2)) return std::nullopt;
    const LinearSolution inverse = Invert({&graph_, a.node}, n);
    is_singular = scope_.HasZero(inverse.pivot);
    return is_singular ? std::nullopt : Product({inverse.x[0], a.length, {}, n}, b);
  }
  const int columns = b.length / n;
  if (!scope_.Spend(std::int64_t{8} * a.length * columns)) return std::nullopt;
  std::vector<NodeId> entries(a.length);
  for (int i = 0; i < a.length; ++i) entries[i] = ElementOf(graph_, a, i);
  std::vector<NodeId> all(b.length);
  for (int column = 0; column < columns; ++column) {
    std::vector<NodeId> x(n);
    for (int i = 0; i < n; ++i) x[i] = ElementOf(graph_, b, i * columns + column);
    if (n <= kLargestForCramer) {
      const LinearSolution solution = SolveByCramer(graph_, entries, x);
      is_singular = column == 0 && IsAlwaysSingular(graph_, entries, solution,
                                                    [&](NodeId id) { return scope_.HasZero(id); });
      if (is_singular) return std::nullopt;
      x = solution.x;
    } else if (!scope_.SolveLinear(entries, x)) {
      return std::nullopt;
    }
    for (int i = 0; i < n; ++i) all[i * columns + column] = x[i];
  }
  return FromElements(graph_, std::move(all), b.shape());
}

}  // namespace malkus::expr
