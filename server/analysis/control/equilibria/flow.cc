#include "server/analysis/control/equilibria/flow.h"

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <utility>
#include <vector>

#include "server/base/poll.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/solve/run/run.h"

namespace malkus::control {
namespace {

// A prime, so that the samples do not keep time with periodic events.
constexpr int kIntervals = 13;
constexpr std::int64_t kWorkOfStart = 50'000;
constexpr std::int64_t kWorkOfStep = 20;  // For each operation.

}  // namespace

Flow::Flow(engine::System system, const Engine& engine, double rtol)
    : system_(std::make_shared<engine::System>(std::move(system))),
      engine_(engine),
      rtol_(rtol),
      first_start_(system_->parameters.size()) {
  expr::Graph& graph = system_->graph;
  system_->columns.clear();
  for (int i = 0; engine::Variable & variable : system_->variables) {
    variable.initial = graph.Parameter(static_cast<int>(system_->parameters.size()), variable.size);
    system_->parameters.push_back(
        {variable.path, std::vector<double>(expr::ElementCount(variable.size))});
    system_->columns.push_back({variable.path, graph.State(i++, variable.size)});
  }
  for (const expr::NodeId id :
       expr::NodesNeededBy(graph, OfEachVariable(*system_, &engine::Variable::rate)))
    size_ += expr::ElementCount(graph.size(id));
}

void Flow::SetParameter(int parameter, int element, double value) {
  system_->parameters[parameter].values[element] = value;
}

std::int64_t Flow::affordable_steps() const {
  return std::clamp<std::int64_t>(10'000'000 / size_, 10'000, 300'000);
}

Leg Flow::Advance(const Vector& state, double from, double duration, std::int64_t most_steps) {
  using enum solve::Run::Progress;
  Index next = 0;
  for (std::size_t p = first_start_; p < system_->parameters.size(); ++p) {
    for (double& value : system_->parameters[p].values) value = state[next++];
  }
  work_ += kWorkOfStart;
  Leg leg = {.outcome = Leg::Outcome::kFailed, .end = state, .low = state, .high = state};
  const auto created = solve::Run::Create(
      system_,
      {.t_start = from, .t_end = from + duration, .dt = duration / kIntervals, .rtol = rtol_},
      engine_.cache);
  if (!created.ok()) return leg;
  solve::Run& run = **created;
  solve::Rows rows(run.column_count(), std::size_t{2} * kIntervals);
  solve::Run::Progress progress = kPaused;
  while (progress != kFinished && progress != kFailed && run.statistics().steps <= most_steps) {
    base::Poll();
    progress = run.Advance(rows, std::chrono::steady_clock::now() + std::chrono::milliseconds(1));
    if (progress == kNeedsCompilation) engine_.executor.Compile([&run] { run.Compile(); });
  }
  if (progress == kFailed && run.failure().of_server) throw std::runtime_error(run.failure().cause);

  // Where the clock cut a run that is out of steps must not show in the result.
  const solve::Statistics statistics = run.statistics();
  leg.steps = std::min(statistics.steps, most_steps);
  work_ += kWorkOfStep * size_ * leg.steps;
  if (statistics.steps > most_steps) {
    leg.outcome = Leg::Outcome::kOutOfSteps;
    return leg;
  }
  leg.switches = statistics.switches;
  leg.events = statistics.events;
  if (progress == kFailed) return leg;
  leg.outcome = Leg::Outcome::kFinished;
  for (Index i = 0; i < state.size(); ++i) {
    const std::span<const double> column = rows.column(i + 1);
    leg.end[i] = column.back();
    leg.low[i] = std::ranges::min(column);
    leg.high[i] = std::ranges::max(column);
  }
  return leg;
}

}  // namespace malkus::control
