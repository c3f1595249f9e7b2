#include "server/engine/solve/events/guard_motion.h"

#include <algorithm>
#include <array>

#include "server/engine/codegen/rewrite/tolerances.h"
#include "server/engine/expr/differentiate.h"

namespace malkus::solve {

using expr::NodeId;
using expr::Op;

absl::flat_hash_set<int> VariablesIn(const engine::System& system, std::span<const NodeId> roots) {
  absl::flat_hash_set<int> variables;
  for (const NodeId id : expr::NodesNeededBy(system.graph, roots)) {
    const expr::Node node = system.graph[id];
    if (node.op == Op::kState) variables.insert(static_cast<int>(node.payload));
  }
  return variables;
}

// After the rates of all variables.
static void AppendRatesOfUnknowns(Workspace& workspace, std::vector<double>& rates) {
  const codegen::Program& program = workspace.program();
  double* const direction = workspace.At(program.direction);
  for (auto rate = rates.begin(); const codegen::Block& each : program.system.point.variables) {
    for (int i = 0; i < each.count() && rate != rates.end(); ++i)
      direction[each.offset + i] = *rate++;
  }
  FollowTime(workspace, [&] {
    for (const auto& each : program.algebraic.unknowns)
      rates.push_back(workspace.At({})[each.direction]);
  });
}

GuardMotion::GuardMotion(const codegen::SmoothSystem& system, const codegen::Switch& each,
                         const Problem& problem, const Point& point)
    : problem_(problem), point_(point) {
  expr::NodeMap copies;
  expr::Rewrite(system.graph, graph_, {&each.guard, 1}, copies);
  expr::NodeMap direction;
  for (const auto& [id, copy] : copies) {
    if (system.IsMovingLeaf(id)) direction[copy] = graph_.Time();
  }
  const auto is_read = [&](const auto& unknown) { return copies.contains(unknown.value); };
  reads_unknowns_ = std::ranges::any_of(system.unknowns, is_read);
  std::int64_t offset = 0;
  const auto add_rate = [&](NodeId leaf) {
    const int size = system.graph.size(leaf);
    if (copies.contains(leaf)) direction[copies.at(leaf)] = graph_.Leaf(Op::kState, offset, size);
    offset += expr::ElementCount(size);
  };
  for (int i = 0; i < std::ssize(problem.system().variables); ++i) {
    if (!copies.contains(system.states[i]) && !reads_unknowns_) continue;
    add_rate(system.states[i]);
    read_.insert(i);
    rate_nodes_.push_back(problem.system().variables[i].rate);
  }
  for (const auto& unknown : system.unknowns) add_rate(unknown.value);
  std::vector<NodeId> drivers = rate_nodes_;
  std::ranges::copy(problem.system().residuals, std::back_inserter(drivers));
  driving_ = VariablesIn(problem.system(), drivers);
  rates_.emplace(problem.system().graph, rate_nodes_);
  value_ = copies.at(each.guard);
  speed_ = expr::Differentiate(graph_, {&value_, 1}, direction)[0];
  expr::NodeMap magnitudes;
  magnitude_ = graph_.Broadcast(codegen::Magnitude({&graph_, speed_}, magnitudes), each.size);
  evaluator_.emplace(graph_, std::array{value_, speed_, magnitude_});
}

GuardMotion::Reading GuardMotion::Read(Workspace& workspace) {
  if (workspace.unknowns() != nullptr) workspace.unknowns()->Linearise();
  const double t = problem_.grid().t_start + point_.elapsed();
  rates_->Evaluate(problem_.SystemLeaves(t, point_));
  std::vector<double> rates;
  for (const NodeId node : rate_nodes_) {
    const std::span<const double> elements = (*rates_)[node];
    rates.insert(rates.end(), elements.begin(), elements.end());
  }
  if (reads_unknowns_) AppendRatesOfUnknowns(workspace, rates);
  Evaluate(rates, 1);
  return {Elements(value_), Elements(speed_), Elements(magnitude_), std::move(rates)};
}

std::vector<double> GuardMotion::SpeedOfChanged(const Reading& before, const Reading& after) {
  std::vector<double> rates(before.rates.size());
  std::ranges::transform(before.rates, after.rates, rates.begin(),
                         [](double old, double now) { return old == now ? 0 : old; });
  Evaluate(rates, 0);
  return Elements(speed_);
}

void GuardMotion::Evaluate(std::span<const double> rates, double rate_of_time) {
  const expr::Evaluator::Leaves others = problem_.ProgramLeaves(point_);
  evaluator_->Evaluate([&](const expr::Node& leaf) -> std::span<const double> {
    if (leaf.op == Op::kTime) return {&rate_of_time, 1};
    if (leaf.op != Op::kState) return others(leaf);
    return rates.subspan(leaf.payload, expr::ElementCount(leaf.size));
  });
}

std::vector<double> GuardMotion::Elements(NodeId node) const {
  const std::span<const double> elements = (*evaluator_)[node];
  return {elements.begin(), elements.end()};
}

}  // namespace malkus::solve
