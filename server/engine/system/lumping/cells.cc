#include "server/engine/system/lumping/cells.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <set>
#include <utility>

#include "server/engine/expr/differentiate.h"
#include "server/engine/expr/rewrite.h"
#include "server/engine/expr/syntax/functions.h"
#include "server/engine/system/lumping.h"

namespace malkus::engine {
namespace {

using expr::Expr;
using expr::Graph;
using expr::kNoNode;
using expr::NodeId;
using expr::Op;

// Each is computed for every element.
constexpr int kMostNodesOfRecipe = 200;
// Each is a comparison for every element in every step. This is enough for two windows.
constexpr std::size_t kMostBordersOfElement = 4;

// Other spellings of what PiecewiseAlgebra knows. `round` differs from its own on negative ties.
NodeId Respelled(Expr u, bool& moves_ties) {
  const Expr pi = u.Literal(std::numbers::pi);
  const auto wrapped = [&](Expr angle) { return pi - Call(Op::kMod, pi - angle, 2 * pi); };
  const auto is = [&](int i, Op op) { return u.operand(i).op() == op; };
  if (u.op() == Op::kAtan2 && is(0, Op::kSin) &&
      u.operand(1).id == Call(Op::kCos, u.operand(0).operand(0)).id) {
    return wrapped(u.operand(0).operand(0));
  }
  if (u.op() == Op::kAcos && is(0, Op::kCos)) return Abs(wrapped(u.operand(0).operand(0)));
  for (int i = 0; i < 2 && u.op() == Op::kMultiply; ++i) {
    if (!is(i, Op::kSign) || !is(1 - i, Op::kFloor)) continue;
    const Expr a = u.operand(i).operand(0);
    if (u.operand(1 - i).operand(0).id == (Abs(a) + a.Literal(expr::kNearlyHalf)).id) {
      moves_ties = true;
      return Call(Op::kFloor, 0.5 + a);
    }
  }
  for (int i = 0; i < 2 && expr::IsComparison(u.op()); ++i) {
    if (!is(i, Op::kPower) || u.graph->AsConstant(u.operand(i).operand(1)) != 2.0 ||
        (*u.graph)[u.operand(1 - i)].varies) {
      continue;
    }
    const Expr size = Abs(u.operand(i).operand(0));
    const Expr root = Call(Op::kSqrt, u.operand(1 - i));
    moves_ties = true;
    return i == 0 ? Call(u.op(), size, root) : Call(u.op(), root, size);
  }
  return u;
}

// Whether it changes during a step. The solver then compares it with a border only to within
// rounding. Any other value is compared exactly.
bool MovesWithinStep(const Graph& graph, NodeId x) {
  expr::NodeSet moving;
  for (const NodeId id : expr::NodesNeededBy(graph, {&x, 1})) {
    const expr::Node node = graph[id];
    const bool steps = expr::IsCondition(node.op) || node.op == Op::kSign ||
                       node.op == Op::kFloor || node.op == Op::kSearch || node.op == Op::kGather ||
                       (node.op == Op::kTable && graph.tables()[node.payload].hold);
    const auto operands = graph.operands(id).subspan(node.op == Op::kSelect ? 1 : 0);
    if (node.op == Op::kTime || node.op == Op::kState || node.op == Op::kUnknown ||
        (!steps &&
         std::ranges::any_of(operands, [&](NodeId each) { return moving.contains(each); })))
      moving.insert(id);
  }
  return moving.contains(x);
}

// How x may come to be exactly on a border. Sliding does not count, since that mixes the two sides.
enum class Contact : std::uint8_t {
  kPassing,
  kAtStart,  // It may start there, and then leaves at once.
  kResting,  // It may start there at rest, or be put there by an event or a jump.
};

Contact ContactOf(System& system, const Values& values, Terms& terms, double t_start, NodeId x,
                  const Partition& partition) {
  Graph& graph = system.graph;
  expr::NodeSet set;
  for (const Event& event : system.events) {
    for (const Assignment& each : event.set)
      set.insert(graph.State(each.variable, system.variables[each.variable].size));
  }
  expr::NodeMap flow;
  for (const NodeId id : expr::NodesNeededBy(graph, {&x, 1})) {
    const expr::Node node = graph[id];
    if (!node.varies || node.op == Op::kMod || node.op == Op::kAtan2) continue;
    if (node.op == Op::kTime) flow[id] = terms.one();
    if (node.op == Op::kState && !set.contains(id)) flow[id] = system.variables[node.payload].rate;
    if (expr::IsLeaf(node.op) ? !flow.contains(id) : expr::JumpsOrKinks(node.op))
      return Contact::kResting;
  }
  const auto at_start = [&](NodeId root) -> std::optional<double> {
    expr::NodeMap map;
    root = expr::Substitute(graph, root, map, [&](NodeId id, std::span<const NodeId>) {
      if (graph[id].op == Op::kTime) return graph.Constant(t_start);
      return graph[id].op == Op::kState ? system.variables[graph[id].payload].initial : kNoNode;
    });
    if (!terms.IsFixed(root)) return std::nullopt;
    expr::Evaluator value(graph, {&root, 1});
    value.Evaluate(values.Leaves(system));
    return value[root][0];
  };
  if (const auto start = at_start(x); start && !partition.IsOnBorder(*start))
    return Contact::kPassing;
  const double speed = at_start(expr::Differentiate(graph, {&x, 1}, flow)[0]).value_or(0);
  return std::abs(speed) > 0 ? Contact::kAtStart : Contact::kResting;
}

}  // namespace

NodeId SoleArgument(const Graph& graph, Terms& terms, NodeId array) {
  std::set<NodeId> open = {array};
  for (int visits = 0; visits < kMostNodesOfRecipe; ++visits) {
    const NodeId last = open.extract(std::prev(open.end())).value();
    if (open.empty() && graph.size(last) == expr::kScalar) return last;
    if (!expr::IsElementWise(graph[last].op)) break;
    for (const NodeId operand : graph.operands(last)) {
      if (!terms.IsFixed(operand)) open.insert(operand);
    }
  }
  return kNoNode;
}

std::optional<Cells> Cells::Of(System& system, const Values& values, Terms& terms, double t_start,
                               NodeId x, std::span<const NodeId> arrays, bool shown) {
  Graph& graph = system.graph;
  const std::vector<NodeId> of_x = expr::NodesNeededBy(graph, {&x, 1});
  const auto reads = [&](Op leaf) {
    return std::ranges::any_of(of_x, [&](NodeId id) { return graph[id].op == leaf; });
  };
  // Comparisons keep the digits of a time far from zero, and a search would not.
  if (reads(Op::kTime) && std::abs(t_start) >= kFarOrigin) return std::nullopt;

  // A limit may bring x to a border and hold it there. Only a comparison is rewritten to see that.
  const bool moves = MovesWithinStep(graph, x);
  const auto limits = [&](NodeId id) {
    const Op op = graph[id].op;
    return graph[id].varies && (expr::TraitsOf(op).course == expr::Traits::Course::kKinks ||
                                op == Op::kSelect || op == Op::kTable);
  };
  if (moves && std::ranges::any_of(of_x, limits)) return std::nullopt;

  bool moves_ties = false;
  expr::NodeMap map = {{x, x}};
  const std::vector<NodeId> respelled =
      expr::Rewrite(graph, graph, arrays, map, [&](NodeId id, std::span<const NodeId> of) {
        if (!graph[id].varies) return id;
        return Respelled({&graph, graph.Rebuild(graph[id], of)}, moves_ties);
      });
  std::optional<Partition> partition =
      Partition::Of(graph, x, respelled, values.Leaves(system), /*merges=*/moves);
  if (!partition) return std::nullopt;
  const bool is_exact = partition->is_exact() && !moves_ties;
  if (!is_exact && !moves) return std::nullopt;
  int side = partition->BordersBelongTo(1) ? 1 : partition->BordersBelongTo(-1) ? -1 : 0;
  const bool is_continuous = side > 0 && partition->BordersBelongTo(-1) && !moves_ties;
  const Contact contact = ContactOf(system, values, terms, t_start, x, *partition);
  if (is_exact || is_continuous) {
    if (side == 0 && !shown && contact != Contact::kResting) side = 1;
  } else {
    // A row on a border shows how its formula rounds. Those of a function of time often lie there.
    if (shown && (contact != Contact::kPassing || !reads(Op::kState))) return std::nullopt;
    if (moves_ties && contact == Contact::kResting) return std::nullopt;
    side = contact == Contact::kResting ? 0 : 1;
  }
  return Cells(system, values, *std::move(partition), {&graph, x}, side);
}

// Borders that are cells of their own need a sign, which is taken from the nearest of them.
Cells::Cells(System& system, const Values& values, Partition partition, Expr x, int side)
    : system_(&system),
      values_(&values),
      partition_(std::move(partition)),
      x_(x),
      local_(x),
      cell_(x) {
  const std::vector<double>& borders = partition_.borders();
  const double period = partition_.period();
  // The solver cannot slide along the edge of a period, which changes the cell only by way of a
  // search. So that edge lies between two borders.
  std::vector<double> edges;
  if (period > 0) edges.push_back(std::midpoint(borders.back() - period, borders[0]));
  if (side != 0) {
    if (partition_.is_even()) edges.clear();
    edges.insert(edges.end(), borders.begin(), borders.end());
    cell_ = Locate(std::move(edges), side);
    skipped_ = partition_.is_even() ? 2 : 0;
    stride_ = 2;
    return;
  }
  for (std::size_t j = 1; j < borders.size(); ++j) {
    edges.push_back(std::max(std::midpoint(borders[j - 1], borders[j]),
                             std::nextafter(borders[j - 1], HUGE_VAL)));
  }
  const Expr nearest = Locate(std::move(edges), 1);
  Expr beyond = local_ - Call(Op::kGather, NewParameter(borders), nearest);
  if (!partition_.is_exact()) {
    // A guard is on its border to within a few roundings of its terms. These terms make that as
    // much as the border's own error.
    std::vector<double> terms = partition_.doubts();
    for (double& each : terms) each /= 8 * std::numeric_limits<double>::epsilon();
    const Expr term = Call(Op::kGather, NewParameter(std::move(terms)), nearest);
    beyond = (beyond + term) - term;
  }
  cell_ = (1 + 2 * nearest) + Call(Op::kSign, beyond);
}

Expr Cells::NewParameter(std::vector<double> numbers, bool is_array) {
  const int size = is_array ? static_cast<int>(numbers.size()) : expr::kScalar;
  system_->parameters.push_back({"a table", std::move(numbers)});
  return {x_.graph, x_.graph->Parameter(static_cast<int>(system_->parameters.size()) - 1, size)};
}

// A floor and a search give an edge to the cell above it, so they are mirrored for the other side.
Expr Cells::Locate(std::vector<double> edges, int side) {
  const auto count = static_cast<double>(edges.size());
  if (const double period = partition_.period(); period > 0) {
    const auto steps = [&](Expr width) {
      const Expr share = (x_ - Number(edges[0])) / width;
      return side > 0 ? Call(Op::kFloor, share) : -1.0 - Call(Op::kFloor, -share);
    };
    const Expr length = Number(period);
    if (partition_.is_even()) {
      const Expr all = steps(Number(period / count));
      const Expr turns = Call(Op::kFloor, (0.5 + all) * x_.Literal(1 / count));
      local_ = x_ - turns * length;
      return all - count * turns;
    }
    local_ = x_ - steps(length) * length;
    edges.erase(edges.begin());
  }
  if (edges.empty()) return x_.Literal(0);
  if (side > 0) return Call(Op::kSearch, NewParameter(std::move(edges)), local_);
  std::ranges::reverse(edges);
  for (double& edge : edges) edge = -edge;
  return static_cast<double>(edges.size()) - Call(Op::kSearch, NewParameter(edges), -local_);
}

Expr Cells::Look(const std::function<double(std::size_t)>& entry) {
  std::vector<double> table;
  for (std::size_t cell = skipped_; cell <= 2 * partition_.borders().size(); cell += stride_)
    table.push_back(entry(cell));
  return Call(Op::kGather, NewParameter(std::move(table)), cell_);
}

NodeId Cells::Elements(std::size_t array) {
  if (!IsSteady(array) || partition_.MostBordersOf(array) > kMostBordersOfElement) return kNoNode;
  std::vector<Partition::Stair> stairs = partition_.Stairs(array, stride_);
  const Expr cell = static_cast<double>(skipped_) + static_cast<double>(stride_) * cell_;
  Expr elements = NewParameter(std::move(stairs[0].values));
  for (Partition::Stair& each : std::span(stairs).subspan(1)) {
    const Expr is_reached = Call(Op::kLessEqual, NewParameter(std::move(each.cells)), cell);
    elements = Select(is_reached, NewParameter(std::move(each.values)), elements);
  }
  return elements;
}

Expr Cells::Sum(std::size_t array, NodeId weights) {
  expr::Evaluator numbers(system_->graph, {&weights, 1});
  numbers.Evaluate(values_->Leaves(*system_));
  const std::vector<Partition::Formula> sums = partition_.Sums(array, numbers[weights], stride_);
  const auto factor = [&](int k) {
    return Look([&](std::size_t cell) { return sums[cell / stride_][k]; });
  };
  // A line starts from its cell's point nearest to zero, so that it cancels no more than x does.
  const std::vector<double>& borders = partition_.borders();
  const auto origin = [&](std::size_t cell) {
    return std::clamp(0.0, cell == 0 ? -HUGE_VAL : borders[(cell - 1) / 2],
                      cell == 2 * borders.size() ? HUGE_VAL : borders[cell / 2]);
  };
  Expr sum = Look([&](std::size_t cell) {
    return sums[cell / stride_][0] + sums[cell / stride_][1] * origin(cell);
  });
  if (partition_.HasSlope(array)) sum = sum + factor(1) * (local_ - Look(origin));
  if (const double w = partition_.FrequencyOf(array); w != 0) {
    const Expr angle = w * x_;
    sum = sum + factor(2) * Call(Op::kCos, angle);
    sum = sum + factor(3) * Call(Op::kSin, angle);
  }
  return sum;
}

}  // namespace malkus::engine
