#include "server/analysis/identify/validate/surrogate_runner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/analysis/identify/validate/recorded_input.h"
#include "server/base/poll.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/solve/run/driver.h"

namespace malkus::identify {
namespace {

// In ranges of a state's data: a distance that no sound run reaches, and an error far below any
// noise that a fit assumes.
constexpr double kRunaway = 1000;
constexpr double kSolverError = 1e-10;
// The data need several rows for each change, so equations that take more steps are not theirs. The
// allowance covers a stiff start.
constexpr std::int64_t kStepsForARow = 100;
constexpr std::int64_t kStepsOfAllowance = 20'000;

// Rows at the times of the data's, and then `more` at their mean spacing.
solve::RunOptions SpanOf(const Samples& samples, Piece rows, std::size_t more) {
  const std::span<const double> t = std::span(samples.t).subspan(rows.begin, rows.size());
  const double dt = (t.back() - t.front()) / static_cast<double>(t.size() - 1);
  const auto after = [&](std::size_t count) { return t.back() + dt * static_cast<double>(count); };
  solve::RunOptions options{.t_start = t.front(), .t_end = after(more), .dt = dt};
  if (samples.IsEven(rows)) return options;
  // A run refuses rows that differ only by rounding, so those are moved apart.
  constexpr double kLeastGap = 1e-12;  // Of the span.
  const double gap = kLeastGap * (options.t_end - options.t_start);
  for (const double time : t)
    options.times.push_back(options.times.empty() ? time
                                                  : std::max(time, options.times.back() + gap));
  for (std::size_t i = 1; i <= more; ++i) options.times.push_back(after(i));
  return options;
}

}  // namespace

SurrogateRunner::SurrogateRunner(const Samples& samples, const Library& library,
                                 const Coefficients& fitted, std::span<const Piece> pieces,
                                 codegen::Cache& cache, base::Executor& executor)
    : samples_(samples), cache_(cache), executor_(executor) {
  engine::System system;
  expr::Graph& graph = system.graph;
  const auto parameter = [&](const std::string& path, double value) {
    system.parameters.push_back({path, {value}});
    return graph.Parameter(static_cast<int>(system.parameters.size()) - 1);
  };
  std::vector<expr::NodeId> variables;
  for (int state = 0; state < samples.states; ++state) {
    const std::string& name = samples.names[state];
    variables.push_back(graph.State(state));
    system.variables.push_back({.path = name, .initial = parameter(name + ".start", 0)});
    system.columns.push_back({name, variables.back()});
    const auto [low, high] = std::ranges::minmax(samples.x[state]);
    const double range = high > low ? high - low : std::max(1.0, std::abs(high));
    low_.push_back(low - kRunaway * range);
    high_.push_back(high + kRunaway * range);
    atol_ = std::min(atol_, kSolverError * range);
  }
  std::vector<std::vector<expr::NodeId>> weights(samples.states);
  for (int state = 0; state < samples.states; ++state) {
    for (int term = 0; term < library.size(); ++term) {
      if (fitted[state][term] == 0) continue;
      terms_.emplace_back(state, term);
      weights[state].push_back(parameter("the coefficient of " + library[term].name, 0));
    }
  }
  for (int input = samples.states; input < samples.variables(); ++input) {
    variables.push_back(AddInput(samples, input, pieces, system));
  }
  auto term = terms_.begin();
  for (int state = 0; state < samples.states; ++state) {
    base::Poll();
    for (expr::NodeId& node : weights[state]) {
      node =
          graph.Make(expr::Op::kMultiply, {node, library.Build(term++->second, graph, variables)});
    }
    const expr::NodeId rate =
        weights[state].empty() ? graph.Constant(0) : graph.AddAll(weights[state]);
    system.variables[state].rate = rate;
    for (const expr::NodeId id : expr::NodesNeededBy(graph, std::span(&rate, 1))) {
      autonomous_ = autonomous_ && graph[id].op != expr::Op::kTime;
    }
  }
  autonomous_ = autonomous_ && system.delays.empty();
  system_ = std::make_shared<const engine::System>(std::move(system));
}

std::optional<solve::Failure> SurrogateRunner::Run(const Coefficients& coefficients,
                                                   std::vector<double> states, Piece rows,
                                                   std::size_t more, const Visitor& visit) {
  solve_seconds_ = 0;
  if (!visit(rows.begin, states) || rows.size() < 2) return std::nullopt;
  solve::RunOptions options = SpanOf(samples_, rows, more);
  options.atol = atol_;
  int parameter = 0;
  for (const double value : states) options.values.Set(*system_, parameter++)[0] = value;
  for (const auto& [state, term] : terms_)
    options.values.Set(*system_, parameter++)[0] = coefficients[state][term];
  const auto created = solve::Run::Create(system_, options, cache_);
  if (!created.ok())
    return solve::Failure{.t = options.t_start, .cause = std::string(created.status().message())};
  solve::Run& run = **created;

  const std::int64_t most_steps =
      kStepsOfAllowance + kStepsForARow * static_cast<std::int64_t>(rows.size() + more);
  std::optional<solve::Failure> failure;
  std::size_t row = rows.begin;
  const bool succeeded = Drive(run, executor_, [&](const solve::Rows& block) {
    for (std::size_t i = 0; i < block.count(); ++i, ++row) {
      for (int s = 0; s < samples_.states; ++s) {
        states[s] = block.column(s + 1)[i];
        if (states[s] > low_[s] && states[s] < high_[s]) continue;
        failure = {block.column(0)[i], samples_.names[s],
                   samples_.names[s] + " runs away, to a thousand times the range of its data"};
        return false;
      }
      if (row > rows.begin && row < rows.end + more && !visit(row, states)) return false;
    }
    if (run.statistics().steps > most_steps)
      failure = {.t = run.t(), .cause = "the states change far faster than the data do"};
    return !failure;
  });
  solve_seconds_ = run.statistics().solve_seconds;
  return succeeded ? failure : run.failure();
}

}  // namespace malkus::identify
