#include "server/engine/codegen/kernels/jacobian.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <optional>

#include "server/base/poll.h"

namespace malkus::codegen {
namespace {

// Up to here a dense factorisation beats KLU whatever the pattern.
constexpr std::int64_t kAlwaysDense = 12;
// Up to here an exact Jacobian is affordable even if it is full, or has full rows.
constexpr std::int64_t kLargestExact = 1500;
// The most states that one element may depend on, beyond that size.
constexpr std::size_t kWidestRow = 64;
constexpr std::size_t kMostExactWork = 50'000'000;

using States = std::vector<int>;      // Ascending.
using Pattern = std::vector<States>;  // For each element of a node, or one for all its elements.

States Union(const States& a, const States& b) {
  States both;
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

const States& At(const Pattern& pattern, std::size_t i) {
  return pattern[pattern.size() == 1 ? 0 : i];
}

States UnionOfAll(const Pattern& pattern) {
  States all;
  for (const States& each : pattern) all.insert(all.end(), each.begin(), each.end());
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

std::size_t Width(const Pattern& pattern) {
  return std::ranges::max(pattern, {}, &States::size).size();
}

// A square system of functions. The first `with_diagonal` of them have entries on the diagonal.
struct Functions {
  std::vector<NodeId> arguments;
  std::vector<NodeId> values;
  std::int64_t with_diagonal = 0;
  std::int64_t size = 0;

  void Add(const Graph& graph, NodeId argument) {
    arguments.push_back(argument);
    size += expr::ElementCount(graph.size(argument));
  }
};

// Finds the states on which each element of each function depends.
class PatternFinder {
 public:
  PatternFinder(const Graph& graph, const Functions& functions, bool exact)
      : functions_(functions), graph_(graph), exact_(exact) {
    for (int first = 0; const NodeId argument : functions.arguments) {
      base::Poll();
      Pattern& own = patterns_[argument];
      for (int j = 0; j < expr::ElementCount(graph.size(argument)); ++j) own.push_back({first++});
    }
  }

  // Each row's columns, or nothing if the matrix is small and the search is too long.
  std::optional<Pattern> Rows(std::vector<NodeId>& held) {
    const std::vector<NodeId> nodes = expr::NodesNeededBy(graph_, functions_.values);
    absl::flat_hash_map<NodeId, int> uses;
    for (const NodeId id : nodes) {
      base::Poll();
      for (const NodeId operand : graph_.operands(id)) ++uses[operand];
    }
    for (const NodeId value : functions_.values) ++uses[value];
    std::size_t work = 0;
    for (const NodeId id : nodes) {
      if (expr::IsLeaf(graph_[id].op)) continue;
      base::Poll();
      if (exact_ && WouldFill(id)) return std::nullopt;
      Pattern pattern = NarrowPattern(id, held);
      for (const States& each : pattern) work += each.size();
      if (exact_ && work > kMostExactWork) return std::nullopt;
      patterns_[id] = std::move(pattern);
      for (const NodeId operand : graph_.operands(id)) {
        if (--uses[operand] == 0) patterns_.erase(operand);
      }
    }
    Pattern rows;
    for (const NodeId value : functions_.values) {
      for (int j = 0; j < expr::ElementCount(graph_.size(value)); ++j) {
        base::Poll();
        const auto row = static_cast<int>(rows.size());
        rows.push_back(
            Union(At(Of(value), j), row < functions_.with_diagonal ? States{row} : States{}));
      }
    }
    return rows;
  }

 private:
  const Pattern& Of(NodeId id) const {
    static const Pattern& none = *new Pattern(1);
    const auto known = patterns_.find(id);
    return known == patterns_.end() ? none : known->second;
  }

  // Whether an array would spread one operand's many states over all its elements.
  bool WouldFill(NodeId id) const {
    return expr::IsElementWise(graph_[id].op) &&
           std::ranges::any_of(graph_.operands(id), [&](NodeId each) {
             return Of(each).size() == 1 && Of(each)[0].size() * graph_.size(id) > kMostExactWork;
           });
  }

  // Where a sum grows too wide its wider term is held, so that the narrower, often the diagonal,
  // stays.
  Pattern NarrowPattern(NodeId id, std::vector<NodeId>& held) {
    Pattern pattern = PatternOf(id);
    while (!exact_ && Width(pattern) > kWidestRow) {
      if (!expr::IsElementWise(graph_[id].op)) {
        held.push_back(id);
        return Pattern(1);
      }
      held.push_back(std::ranges::max(graph_.operands(id), {},
                                      [&](NodeId operand) { return Width(Of(operand)); }));
      patterns_.erase(held.back());
      pattern = PatternOf(id);
    }
    return pattern;
  }

  // Nothing if the indices could differ from run to run.
  std::optional<Pattern> Picked(const Pattern& array, NodeId indices) const {
    if (graph_[indices].varies) return std::nullopt;
    expr::Evaluator values(graph_, {&indices, 1});
    const auto is_parameter = [&](NodeId id) { return graph_[id].op == Op::kParameter; };
    if (std::ranges::any_of(values.nodes(), is_parameter)) return std::nullopt;
    values.Evaluate(nullptr);
    Pattern picked;
    for (const double i : values[indices]) {
      const auto last = static_cast<double>(array.size() - 1);
      picked.push_back(array[static_cast<std::size_t>(i > 0 ? std::min(i, last) : 0)]);
    }
    return picked;
  }

  Pattern PatternOf(NodeId id) const {
    const expr::Node node = graph_[id];
    const std::span<const NodeId> operands = graph_.operands(id);
    const Pattern& first = Of(operands[0]);
    if (node.op == Op::kGather && first.size() > 1) {
      if (std::optional<Pattern> picked = Picked(first, operands[1])) return *std::move(picked);
    }
    if (expr::IsReduction(node.op) || node.op == Op::kGather) return {UnionOfAll(first)};
    if (node.op == Op::kElement) return {At(first, node.payload)};
    Pattern pattern;
    if (node.op == Op::kArray) {
      for (const NodeId operand : operands) pattern.push_back(Of(operand)[0]);
    } else if (node.op == Op::kRoll && first.size() > 1) {
      std::ranges::rotate_copy(first, first.end() - node.payload, std::back_inserter(pattern));
    } else {
      for (const NodeId operand : operands)
        pattern.resize(std::max(pattern.size(), Of(operand).size()));
      for (const NodeId operand : operands) {
        for (std::size_t i = 0; i < pattern.size(); ++i) {
          base::Poll();
          pattern[i] = Union(pattern[i], At(Of(operand), i));
        }
      }
    }
    return pattern;
  }

  const Functions& functions_;
  const Graph& graph_;
  bool exact_;
  absl::flat_hash_map<NodeId, Pattern> patterns_;
};

// Greedy colouring, after Curtis, Powell and Reid.
std::vector<std::vector<int>> GroupColumns(const Pattern& rows, const Pattern& columns) {
  std::vector<std::vector<int>> groups;
  std::vector<int> group_of(columns.size());
  std::vector<int> barred_for;  // For each group, the last column that may not join it.
  for (int column = 0; column < std::ssize(columns); ++column) {
    base::Poll();
    for (const int row : columns[column]) {
      for (const int other : rows[row]) {
        if (other < column) barred_for[group_of[other]] = column;
      }
    }
    const auto free = std::ranges::find_if(barred_for, [&](int last) { return last != column; });
    group_of[column] = static_cast<int>(free - barred_for.begin());
    if (free == barred_for.end()) {
      barred_for.push_back(-1);
      groups.emplace_back();
    }
    groups[group_of[column]].push_back(column);
  }
  return groups;
}

// With the system's unknowns and residuals after the functions given.
JacobianPlan Plan(const SmoothSystem& system, Functions functions, bool exact) {
  for (const auto& each : system.unknowns) functions.Add(system.graph, each.value);
  std::ranges::copy(system.residuals, std::back_inserter(functions.values));
  const std::int64_t n = functions.size;
  if (n <= kAlwaysDense) return {};
  JacobianPlan plan{.dense = false};
  const std::optional<Pattern> rows =
      PatternFinder(system.graph, functions, exact || n <= kLargestExact).Rows(plan.held);
  if (!rows) return {};
  Pattern columns(n);
  std::int64_t entries = 0;
  for (int row = 0; row < n; ++row) {
    base::Poll();
    for (const int column : (*rows)[row]) columns[column].push_back(row);
    entries += std::ssize((*rows)[row]);
  }
  if (4 * entries > n * n) return {};
  plan.column_starts.push_back(0);
  for (const States& column : columns) {
    plan.rows.insert(plan.rows.end(), column.begin(), column.end());
    plan.column_starts.push_back(std::ssize(plan.rows));
  }
  plan.groups = GroupColumns(*rows, columns);
  return plan;
}

}  // namespace

JacobianPlan PlanJacobian(const SmoothSystem& system) {
  std::vector<std::size_t> order(system.states.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return system.point.variables[i].offset; });
  Functions functions;
  for (const std::size_t i : order) {
    functions.Add(system.graph, system.states[i]);
    functions.values.push_back(system.rates[i]);
  }
  functions.with_diagonal = functions.size;
  return Plan(system, std::move(functions), /*exact=*/false);
}

JacobianPlan PlanJacobianOfResiduals(const SmoothSystem& system) {
  return Plan(system, {}, /*exact=*/true);
}

}  // namespace malkus::codegen
