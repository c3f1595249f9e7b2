#include "server/analysis/control/equilibria/flow.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "server/engine/expr/evaluate.h"
#include "server/engine/solve/run/driver.h"

namespace malkus::control {
namespace {

// A prime, so that the samples do not keep time with periodic events.
constexpr int kIntervals = 13;
constexpr std::int64_t kWorkOfStart = 50'000;
constexpr std::int64_t kWorkOfStep = 20;  // For each operation.

}  // namespace

Flow::Flow(engine::System system, const Engine& engine, double rtol,
           std::span<const expr::Node> others)
    : engine_(engine), options_{.rtol = rtol}, first_start_(std::ssize(system.parameters)) {
  expr::Graph& graph = system.graph;
  system.columns.clear();
  const auto add = [&](expr::Node leaf) {
    const std::string name = NameOfLeaf(system, leaf);
    (leaf.op == expr::Op::kState     ? system.variables[leaf.payload].initial
     : leaf.op == expr::Op::kHeld    ? system.held[leaf.payload].initial
     : leaf.op == expr::Op::kUnknown ? system.unknowns[leaf.payload].guess
                                     : system.delays[leaf.payload].before) =
        graph.Parameter(static_cast<int>(system.parameters.size()), leaf.size);
    system.parameters.push_back({name, std::vector<double>(expr::ElementCount(leaf.size))});
    system.columns.push_back({name, graph.Leaf(leaf.op, leaf.payload, leaf.size)});
  };
  for (int i = 0; i < std::ssize(system.variables); ++i)
    add({.op = expr::Op::kState, .size = system.variables[i].size, .payload = i});
  for (const expr::Node& leaf : others) add(leaf);
  for (const expr::NodeId id :
       expr::NodesNeededBy(graph, OfEachVariable(system, &engine::Variable::rate)))
    size_ += expr::ElementCount(graph.size(id));
  system_ = std::make_shared<const engine::System>(std::move(system));
}

void Flow::SetParameter(int parameter, int element, double value) {
  options_.values.Set(*system_, parameter)[element] = value;
}

std::int64_t Flow::affordable_steps() const {
  return std::clamp<std::int64_t>(10'000'000 / size_, 10'000, 300'000);
}

Leg Flow::Advance(const Vector& state, double from, double duration, std::int64_t most_steps) {
  using enum Leg::Outcome;
  Index next = 0;
  for (int p = first_start_; p < std::ssize(system_->parameters); ++p) {
    for (double& value : options_.values.Set(*system_, p)) value = state[next++];
  }
  options_.t_start = from;
  options_.t_end = from + duration;
  options_.dt = duration / kIntervals;
  work_ += kWorkOfStart;
  Leg leg = {.outcome = kFailed, .end = state, .low = state, .high = state};
  const auto created = solve::Run::Create(system_, options_, engine_.cache);
  if (!created.ok()) return leg;
  solve::Run& run = **created;
  Leg whole = leg;
  const bool succeeded = Drive(run, engine_.executor, [&](const solve::Rows& rows) {
    for (Index i = 0; i < state.size(); ++i) {
      for (const double value : rows.column(i + 1)) {
        whole.end[i] = value;
        whole.low[i] = std::min(whole.low[i], value);
        whole.high[i] = std::max(whole.high[i], value);
      }
    }
    return run.statistics().steps <= most_steps;
  });

  // Where the clock cut a run that is out of steps must not show in the result.
  const solve::Statistics statistics = run.statistics();
  const bool in_time = statistics.steps <= most_steps;
  if (in_time && succeeded) leg = std::move(whole);
  leg.outcome = !in_time ? kOutOfSteps : succeeded ? kFinished : kFailed;
  leg.steps = std::min(statistics.steps, most_steps);
  leg.switches = in_time ? statistics.switches : 0;
  leg.events = in_time ? statistics.events : 0;
  work_ += kWorkOfStep * size_ * leg.steps;
  return leg;
}

}  // namespace malkus::control
