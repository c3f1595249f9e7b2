#include "server/engine/system/lumping/partition.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "server/base/poll.h"

namespace malkus::engine {
namespace {

using expr::NodeId;
using expr::Op;

// Each takes some hundred bytes.
constexpr std::size_t kMostChanges = 1 << 20;
// Slopes and periods that agree to this share are equal on paper.
constexpr double kSameOnPaper = 1e-14;
// Two periods may be in a ratio of whole numbers, of which the smaller is at most this.
constexpr int kMostTurnsInPeriod = 12;

// A function that is slope * x plus one with that period. 0 stands for any period, and NaN for
// none.
struct Trend {
  double slope = 0;
  double period = 0;
};

bool AreSame(double a, double b) { return std::abs(a - b) <= kSameOnPaper * std::abs(a); }

double CommonPeriod(double a, double b) {
  if (a == 0 || b == 0) return a + b;
  if (a < b) std::swap(a, b);
  for (int n = 1; n <= kMostTurnsInPeriod; ++n) {
    if (AreSame(n * a / b, std::round(n * a / b))) return n * a;
  }
  return NAN;
}

// `numbers` has the value of each operand that is one constant, and else NaN.
Trend TrendOf(Op op, std::array<Trend, 3> of, std::array<double, 3> numbers) {
  const double period = CommonPeriod(CommonPeriod(of[0].period, of[1].period), of[2].period);
  const double a = of[0].slope;
  const double b = of[1].slope;
  const auto repeats_after = [&](double rise) { return CommonPeriod(period, std::abs(rise / a)); };
  if (a == 0 && b == 0 && of[2].slope == 0) return {0, period};
  if (expr::IsComparison(op) && AreSame(a, b)) return {0, period};
  if (op == Op::kAdd) return {AreSame(a, -b) ? 0 : a + b, period};
  if (op == Op::kSubtract || op == Op::kNegate) return {AreSame(a, b) ? 0 : a - b, period};
  if (op == Op::kMultiply) return {a != 0 ? a * numbers[1] : b * numbers[0], period};
  if (op == Op::kDivide) return {a / numbers[1], period};
  if (op == Op::kSin || op == Op::kCos) return {0, repeats_after(2 * std::numbers::pi)};
  if (op == Op::kFloor) return {a, repeats_after(1)};
  if (op == Op::kMod) return {0, repeats_after(numbers[1])};
  return {0, NAN};
}

// The operations that lead from x and from constants to some arrays.
struct Recipe {
  Recipe(const expr::Graph& graph, NodeId x, std::span<const NodeId> arrays,
         const expr::Evaluator::Leaves& parameters)
      : graph(graph),
        x(x),
        nodes(expr::NodesNeededBy(graph, arrays,
                                  [&](NodeId id) { return id == x || !graph[id].varies; })),
        constants(graph, ConstantNodes()) {
    constants.Evaluate(parameters);
    for (const NodeId id : nodes) {
      Step& step = steps.emplace_back();
      if (!graph[id].varies) step.values = constants[id];
      if (!graph[id].varies || id == x) continue;
      for (const NodeId operand : graph.operands(id)) step.operands.push_back(PlaceOf(operand));
    }
  }

  std::vector<NodeId> ConstantNodes() const {
    std::vector<NodeId> found = nodes;
    std::erase_if(found, [&](NodeId id) { return graph[id].varies; });
    return found;
  }
  std::size_t PlaceOf(NodeId id) const {
    return std::ranges::lower_bound(nodes, id) - nodes.begin();
  }

  // That all the arrays have, or 0.
  double Period(std::span<const NodeId> arrays) const {
    std::vector<Trend> trends;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      std::array<Trend, 3> of;
      std::array<double, 3> numbers = {NAN, NAN, NAN};
      for (std::size_t j = 0; const std::size_t operand : steps[i].operands) {
        if (steps[operand].values.size() == 1) numbers[j] = steps[operand].values[0];
        of[j++] = trends[operand];
      }
      trends.push_back(nodes[i] == x ? Trend{1} : TrendOf(graph[nodes[i]].op, of, numbers));
    }
    double period = 0;
    for (const NodeId id : arrays) {
      if (trends[PlaceOf(id)].slope != 0) return 0;
      period = CommonPeriod(period, trends[PlaceOf(id)].period);
    }
    return std::isfinite(period) ? period : 0;
  }

  // Sets a function for each node. Those of scalars are kept from element 0.
  void Follow(int element, PiecewiseAlgebra& algebra, std::vector<Piecewise>& functions) const {
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (element > 0 && graph.size(nodes[i]) == expr::kScalar) continue;
      absl::InlinedVector<const Piecewise*, 3> operands;
      for (const std::size_t operand : steps[i].operands) operands.push_back(&functions[operand]);
      functions[i] = nodes[i] == x      ? algebra.Identity()
                     : operands.empty() ? algebra.Constant(steps[i].values[element])
                                        : algebra.Apply(graph[nodes[i]].op, operands);
    }
  }

  struct Step {
    std::span<const double> values;  // Of a constant.
    absl::InlinedVector<std::size_t, 3> operands;
  };

  const expr::Graph& graph;
  NodeId x;
  std::vector<NodeId> nodes;
  expr::Evaluator constants;
  std::vector<Step> steps;  // For each node.
};

Partition::Formula FormulaOf(const Piece& p) { return {p.alpha, p.beta, p.gamma, p.delta}; }

// Adds in pairs, and anew at each change, so that no error builds up and zeros add up to zero.
class SumTree {
 public:
  SumTree(std::span<const Partition::Formula> terms, std::span<const double> weights)
      : weights_(weights), nodes_(2 * terms.size()) {
    for (std::size_t i = 0; i < terms.size(); ++i) nodes_[terms.size() + i] = Weighed(i, terms[i]);
    for (std::size_t i = terms.size() - 1; i > 0; --i)
      nodes_[i] = Plus(nodes_[2 * i], nodes_[2 * i + 1]);
  }

  void Set(std::size_t element, const Partition::Formula& term) {
    Partition::Formula sum = Weighed(element, term);
    std::size_t i = nodes_.size() / 2 + element;
    for (; i > 1; i /= 2) {
      nodes_[i] = sum;
      sum = Plus(sum, nodes_[i ^ 1]);
    }
    nodes_[1] = sum;
  }
  const Partition::Formula& total() const { return nodes_[1]; }

 private:
  Partition::Formula Weighed(std::size_t element, const Partition::Formula& x) const {
    const double weight = weights_[weights_.size() == 1 ? 0 : element];
    return {weight * x[0], weight * x[1], weight * x[2], weight * x[3]};
  }
  static Partition::Formula Plus(const Partition::Formula& x, const Partition::Formula& y) {
    return {x[0] + y[0], x[1] + y[1], x[2] + y[2], x[3] + y[3]};
  }

  std::span<const double> weights_;
  std::vector<Partition::Formula> nodes_;
};

}  // namespace

std::optional<Partition> Partition::Of(const expr::Graph& graph, NodeId x,
                                       std::span<const NodeId> arrays,
                                       const expr::Evaluator::Leaves& parameters, bool merges) {
  const Recipe recipe(graph, x, arrays, parameters);
  Partition partition;
  partition.period_ = recipe.Period(arrays);
  partition.arrays_.resize(arrays.size());
  partition.arrays_[0].changes.reserve(std::min(kMostChanges, 2UL * graph.size(arrays[0])));
  PiecewiseAlgebra algebra(partition.period_);
  std::vector<Piecewise> functions(recipe.nodes.size());
  std::size_t changes = 0;
  for (int element = 0; element < graph.size(arrays[0]); ++element) {
    base::Poll();
    recipe.Follow(element, algebra, functions);
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const Piecewise& function = functions[recipe.PlaceOf(arrays[i])];
      changes += function.size() - 1;
      if (algebra.has_failed() || changes > kMostChanges ||
          !partition.Add(partition.arrays_[i], function)) {
        return std::nullopt;
      }
    }
  }
  if (changes == 0) return std::nullopt;
  partition.is_exact_ = !algebra.has_rounded();
  partition.FindBorders(merges);
  if (partition.period_ == 0) return partition;
  // A border at the ends of the period would be found twice, or not at all.
  if (partition.IsOnBorder(algebra.low())) return std::nullopt;
  partition.EvenOut();
  return partition;
}

bool Partition::Add(Array& array, const Piecewise& element) {
  for (std::size_t i = 0; i < element.size(); ++i) {
    const Piece& piece = element[i];
    array.has_slope |= piece.beta != 0;
    if (array.w == 0) array.w = piece.w;
    if ((piece.w != 0 && piece.w != array.w) ||
        !std::isfinite(piece.alpha + piece.beta + piece.gamma + piece.delta)) {
      return false;
    }
    if (i == 0) continue;
    if (!std::isfinite(piece.at)) return false;
    belong_above_ = belong_above_ && piece.Reaches(piece.from, piece.at);
    belong_below_ = belong_below_ && element[i - 1].Reaches(piece.from, piece.at);
    array.changes.push_back({static_cast<int>(array.first.size()), 0, piece});
  }
  array.most_borders = std::max(array.most_borders, element.size() - 1);
  array.first.push_back(FormulaOf(element[0]));
  return true;
}

void Partition::FindBorders(bool merges) {
  struct Place {
    double from;
    int array;
    int change;
  };
  std::vector<Place> all;
  for (int i = 0; i < std::ssize(arrays_); ++i) {
    for (int j = 0; const Change& each : arrays_[i].changes)
      all.push_back({each.piece.from, i, j++});
  }
  std::ranges::stable_sort(all, {}, &Place::from);
  const auto change = [&](std::size_t i) -> Change& {
    return arrays_[all[i].array].changes[all[i].change];
  };
  for (std::size_t begin = 0, end = 0; begin < all.size(); begin = end) {
    base::Poll();
    const Piece& first = change(begin).piece;
    double spread = 0;
    for (; end < all.size(); ++end) {
      const double gap = all[end].from - first.from;
      if (gap > (merges ? first.doubt + change(end).piece.doubt : 0)) break;
      spread += gap;
      change(end).border = static_cast<int>(borders_.size());
      arrays_[all[end].array].order.push_back(all[end].change);
    }
    is_exact_ = is_exact_ && spread == 0;
    borders_.push_back(first.from + spread / static_cast<double>(end - begin));
    doubts_.push_back(merges ? first.doubt : 0);
  }
}

void Partition::EvenOut() {
  const auto count = static_cast<double>(borders_.size());
  const auto offset = [&](std::size_t j) { return static_cast<double>(j) * (period_ / count); };
  double drift = 0;
  for (std::size_t j = 0; j < borders_.size(); ++j) {
    const double miss = borders_[j] - (borders_[0] + offset(j));
    if (std::abs(miss) > (is_exact_ ? 0 : doubts_[0] + doubts_[j])) return;
    drift += miss;
  }
  is_even_ = true;
  const double first = borders_[0] + drift / count;
  for (std::size_t j = 0; j < borders_.size(); ++j) borders_[j] = first + offset(j);
}

bool Partition::IsOnBorder(double x) const {
  for (std::size_t j = 0; j < borders_.size(); ++j) {
    const double gap = period_ > 0 ? std::remainder(x - borders_[j], period_) : x - borders_[j];
    if (!(std::abs(gap) > 2 * doubts_[j] + kSameOnPaper * std::abs(x))) return true;
  }
  return false;
}

std::vector<Partition::Formula> Partition::Sums(std::size_t array, std::span<const double> weights,
                                                int stride) const {
  const std::vector<Change>& changes = arrays_[array].changes;
  SumTree tree(arrays_[array].first, weights);
  std::vector<Formula> sums = {tree.total()};
  sums.reserve(2 * borders_.size() / stride + 1);
  std::span<const int> rest = arrays_[array].order;
  for (int border = 0; border < std::ssize(borders_); ++border) {
    base::Poll();
    std::size_t count = 0;
    while (count < rest.size() && changes[rest[count]].border == border) ++count;
    if (stride == 1) {
      for (const int i : rest.first(count)) tree.Set(changes[i].element, {changes[i].piece.at});
      sums.push_back(tree.total());
    }
    for (const int i : rest.first(count)) tree.Set(changes[i].element, FormulaOf(changes[i].piece));
    sums.push_back(tree.total());
    rest = rest.subspan(count);
  }
  return sums;
}

std::vector<Partition::Stair> Partition::Stairs(std::size_t array, int stride) const {
  const std::size_t size = arrays_[array].first.size();
  std::vector<Stair> stairs(1, {std::vector<double>(size)});
  for (const Formula& each : arrays_[array].first) stairs[0].values.push_back(each[0]);
  std::vector<std::size_t> last(size);
  const auto climb = [&](int element, int cell, double value) {
    if (cell % stride != 0 || value == stairs[last[element]].values[element]) return;
    if (++last[element] == stairs.size())
      stairs.push_back({std::vector(size, 2.0 * borders_.size() + 1), std::vector<double>(size)});
    stairs[last[element]].cells[element] = cell;
    stairs[last[element]].values[element] = value;
  };
  for (const Change& each : arrays_[array].changes) {
    climb(each.element, 2 * each.border + 1, each.piece.at);
    climb(each.element, 2 * each.border + 2, each.piece.alpha);
  }
  return stairs;
}

}  // namespace malkus::engine
