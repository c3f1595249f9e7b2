#include "server/analysis/identify/validate/surrogate_runner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "server/base/poll.h"
#include "server/engine/expr/evaluate.h"
#include "server/engine/solve/run/run.h"

namespace malkus::identify {
namespace {

expr::Table InputTable(const Samples& samples, int variable, std::span<const Piece> pieces) {
  expr::Table table = {.name = samples.names[variable], .hold = samples.IsHeld(variable)};
  for (const Piece& piece : pieces) {
    for (std::size_t row = piece.begin; row < piece.end; ++row) {
      const double value = samples.x[variable][row];
      if (table.hold && !table.y.empty() && table.y.back() == value) continue;
      table.x.push_back(samples.t[row]);
      table.y.push_back(value);
    }
  }
  return table;
}

}  // namespace

SurrogateRunner::SurrogateRunner(const Samples& samples, const Library& library,
                                 const Coefficients& fitted, std::span<const Piece> pieces,
                                 codegen::Cache& cache, base::Executor& executor)
    : samples_(samples),
      cache_(cache),
      executor_(executor),
      system_(std::make_shared<engine::System>()) {
  expr::Graph& graph = system_->graph;
  const auto parameter = [&](const std::string& path, double value) {
    system_->parameters.push_back({path, {value}});
    return graph.Parameter(static_cast<int>(system_->parameters.size()) - 1);
  };
  std::vector<expr::NodeId> variables;
  for (int state = 0; state < samples.states; ++state) {
    const std::string& name = samples.names[state];
    variables.push_back(graph.State(state));
    system_->variables.push_back({.path = name, .initial = parameter(name + ".start", 0)});
    system_->columns.push_back({name, variables.back()});
    const auto [low, high] = std::ranges::minmax(samples.x[state]);
    const double range = high > low ? high - low : std::max(1.0, std::abs(high));
    low_.push_back(low - 1000 * range);
    high_.push_back(high + 1000 * range);
    atol_ = std::min(atol_, 1e-10 * range);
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
    expr::Table table = InputTable(samples, input, pieces);
    variables.push_back(table.y.size() == 1
                            ? parameter(table.name, table.y[0])
                            : graph.Lookup(graph.AddTable(std::move(table)), graph.Time()));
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
    system_->variables[state].rate = rate;
    for (const expr::NodeId id : expr::NodesNeededBy(graph, std::span(&rate, 1))) {
      autonomous_ = autonomous_ && graph[id].op != expr::Op::kTime;
    }
  }
}

std::optional<solve::Failure> SurrogateRunner::Run(const Coefficients& coefficients,
                                                   std::vector<double> start, Piece rows,
                                                   std::size_t more, const Visitor& visit) {
  for (std::size_t i = 0; i < terms_.size(); ++i) {
    system_->parameters[samples_.states + i].values[0] =
        coefficients[terms_[i].first][terms_[i].second];
  }
  // Equations that need this many steps move far faster than the data that they came from.
  steps_left_ = 20'000 + 100 * static_cast<std::int64_t>(rows.size() + more);
  solve_seconds_ = 0;
  const std::vector<double>& t = samples_.t;
  bool going = visit(rows.begin, start);
  // Uneven rows are interpolated on a finer grid, which is laid anew for each stretch of them.
  const std::size_t stride =
      samples_.IsEven(rows) ? rows.size() : std::max<std::size_t>(32, rows.size() / 100);
  std::vector<double> before, between(start.size());
  for (std::size_t first = rows.begin; going && first + 1 < rows.end; first += stride) {
    const std::size_t last = std::min(first + stride, rows.end - 1);
    const std::size_t intervals = (samples_.IsEven({first, last + 1}) ? 1 : 4) * (last - first);
    const double scale = static_cast<double>(intervals) / (t[last] - t[first]);
    std::size_t row = first + 1;
    const auto interpolate = [&](std::size_t i, std::span<const double> states) {
      if (intervals == last - first) return going = visit(first + i, states);
      for (; going && row <= last; ++row) {
        const double ahead = (t[row] - t[first]) * scale - static_cast<double>(i);
        if (ahead > 0 && i < intervals) break;
        for (std::size_t s = 0; s < states.size(); ++s)
          between[s] = states[s] + ahead * (states[s] - before[s]);
        going = visit(row, between);
      }
      before.assign(states.begin(), states.end());
      return going;
    };
    before = start;
    if (auto failure = RunOnGrid(start, t[first], t[last], intervals, interpolate)) return failure;
  }
  if (!going || more == 0 || rows.size() < 2) return std::nullopt;
  const double end = t[rows.end - 1];
  const double span =
      (end - t[rows.begin]) * static_cast<double>(more) / static_cast<double>(rows.size() - 1);
  return RunOnGrid(start, end, end + span, more,
                   [&](std::size_t i, std::span<const double> states) {
                     return visit(rows.end - 1 + i, states);
                   });
}

std::optional<solve::Failure> SurrogateRunner::RunOnGrid(std::vector<double>& states, double from,
                                                         double to, std::size_t intervals,
                                                         const Visitor& visit) {
  using enum solve::Run::Progress;
  for (int s = 0; s < samples_.states; ++s) system_->parameters[s].values[0] = states[s];
  const auto created = solve::Run::Create(system_,
                                          {.t_start = from,
                                           .t_end = to,
                                           .dt = (to - from) / static_cast<double>(intervals),
                                           .atol = atol_},
                                          cache_);
  if (!created.ok())
    return solve::Failure{.t = from, .cause = std::string(created.status().message())};
  solve::Run& run = **created;
  solve::Rows rows(run.column_count(), 256);
  std::size_t index = 0;
  for (solve::Run::Progress progress = kPaused; progress != kFinished;) {
    base::Poll();
    rows.Clear();
    progress = run.Advance(rows, std::chrono::steady_clock::now() + std::chrono::milliseconds(2));
    for (std::size_t i = 0; i < rows.count(); ++i, ++index) {
      for (int s = 0; s < samples_.states; ++s) {
        states[s] = rows.column(s + 1)[i];
        if (states[s] > low_[s] && states[s] < high_[s]) continue;
        return solve::Failure{
            rows.column(0)[i], samples_.names[s],
            samples_.names[s] + " runs away, to a thousand times the range of its data"};
      }
      if (index > 0 && index <= intervals && !visit(index, states)) return std::nullopt;
    }
    if (progress == kFailed) return run.failure();
    if (progress == kNeedsCompilation) executor_.Compile([&run] { run.Compile(); });
    if (run.statistics().steps > steps_left_) {
      return solve::Failure{.t = run.t(), .cause = "the states change far faster than the data do"};
    }
  }
  steps_left_ -= run.statistics().steps;
  solve_seconds_ += run.statistics().solve_seconds;
  return std::nullopt;
}

}  // namespace malkus::identify
