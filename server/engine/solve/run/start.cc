#include "server/engine/solve/run/start.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "server/engine/expr/text.h"
#include "server/engine/solve/state/problem.h"

namespace malkus::solve {
namespace {

using expr::NumberText;

absl::Status CheckTolerances(const RunOptions& options) {
  // Below this range, rounding alone exceeds the tolerance. Above it, errors are not small enough
  // to be estimated.
  if (!(options.rtol >= 1e-15 && options.rtol <= 0.1)) {
    return absl::InvalidArgumentError("rtol must be from 1e-15 to 0.1, not " +
                                      NumberText(options.rtol));
  }
  if (options.atol && !(*options.atol >= 1e-300 && std::isfinite(*options.atol))) {
    return absl::InvalidArgumentError(
        "atol must be positive, not " + NumberText(*options.atol) +
        "; leave it out to hold each variable relative to its own size");
  }
  return absl::OkStatus();
}

absl::Status CheckPeriods(const engine::System& system, const engine::Values& values, double span) {
  std::vector<engine::Clock> clocks = system.clocks;
  for (const engine::Event& event : system.events) {
    if (event.every != expr::kNoNode) clocks.push_back({event.path, event.every, event.every});
  }
  std::vector<expr::NodeId> roots;
  for (const engine::Clock& clock : clocks) roots.insert(roots.end(), {clock.period, clock.offset});
  expr::Evaluator numbers(system.graph, roots);
  numbers.Evaluate(values.Leaves(system));
  for (const engine::Clock& clock : clocks) {
    for (const double period : numbers[clock.period]) {
      if (period > 16 * SameInstant(span) &&
          (std::isfinite(period) || clock.offset == clock.period))
        continue;
      return absl::InvalidArgumentError(absl::StrFormat(
          "the period of %s is %s; it must be positive, and long enough to change the time",
          clock.path, NumberText(period)));
    }
    for (const double offset : numbers[clock.offset]) {
      if (clock.offset == clock.period || (offset >= 0 && std::isfinite(offset))) continue;
      return absl::InvalidArgumentError(absl::StrFormat(
          "the offset of %s is %s; it must be 0 or more", clock.path, NumberText(offset)));
    }
  }
  return absl::OkStatus();
}

// Appends the elements of one node of each part. `what` is for the error.
template <typename Part>
absl::Status AppendValues(const engine::System& system, const RunOptions& options,
                          const std::vector<Part>& parts, expr::NodeId Part::* node,
                          const char* what, std::vector<double>& to) {
  std::vector<expr::NodeId> roots;
  for (const Part& each : parts) roots.push_back(each.*node);
  expr::Evaluator values(system.graph, roots);
  values.Evaluate(options.values.Leaves(system));
  for (const Part& each : parts) {
    const std::span<const double> start = values[each.*node];
    const auto bad = std::ranges::find_if(start, [](double x) { return !std::isfinite(x); });
    if (bad != start.end()) {
      return absl::InvalidArgumentError(
          absl::StrFormat("the %s of %s is not a finite number", what,
                          engine::ElementPath(each.path, each.size, bad - start.begin())));
    }
    to.insert(to.end(), start.begin(), start.end());
  }
  return absl::OkStatus();
}

absl::StatusOr<Checkpoint> FirstPoint(const engine::System& system, const RunOptions& options) {
  Checkpoint point = options.checkpoint.value_or(Checkpoint{.t_start = options.t_start});
  std::vector<double> guesses;
  absl::Status status = AppendValues(system, options, system.unknowns, &engine::Unknown::guess,
                                     "first guess", guesses);
  if (guesses.size() != point.unknowns.size()) point.unknowns = guesses;
  if (!options.checkpoint) {
    status.Update(AppendValues(system, options, system.variables, &engine::Variable::initial,
                               "start value", point.state));
    status.Update(AppendValues(system, options, system.held, &engine::Held::initial, "start value",
                               point.held));
    point.peaks.resize(point.state.size());
  }
  if (!status.ok()) return status;
  return point;
}

}  // namespace

absl::StatusOr<Grid> GridOf(const engine::System& system, const RunOptions& options,
                            double t_start) {
  if (absl::Status status = CheckTolerances(options); !status.ok()) return status;
  if (!options.times.empty()) return Grid::At(t_start, options.times);
  const absl::StatusOr<Grid> even = Grid::Make(t_start, options.t_end, options.dt);
  return even.ok() && HasRecordingEvents(system) ? Grid::At(t_start, {&options.t_end, 1}) : even;
}

absl::StatusOr<Start> StartOf(const engine::System& system, const RunOptions& options) {
  const bool continues = options.checkpoint.has_value();
  absl::StatusOr<Checkpoint> checkpoint = FirstPoint(system, options);
  if (!checkpoint.ok()) return checkpoint.status();
  const absl::StatusOr<Grid> grid = GridOf(system, options, checkpoint->t_start);
  if (!grid.ok()) return grid.status();
  if (absl::Status status = CheckPeriods(system, options.values, grid->span); !status.ok())
    return status;
  const double done = checkpoint->elapsed + SameInstant(checkpoint->elapsed);
  if (continues && grid->span <= done) {
    return absl::InvalidArgumentError(
        absl::StrFormat("t_end (%s) must be after the checkpoint's time (%s)",
                        NumberText(grid->t_end), NumberText(grid->t_start + checkpoint->elapsed)));
  }
  const std::int64_t first_row = continues ? grid->RowsBefore(std::nextafter(done, kInfinity)) : 0;
  return Start{*grid, *std::move(checkpoint), first_row, continues};
}

}  // namespace malkus::solve
