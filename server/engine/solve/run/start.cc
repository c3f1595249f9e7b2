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
  std::vector<expr::NodeId> roots;
  for (const engine::Event& event : system.events) roots.push_back(event.every);
  expr::Evaluator periods(system.graph, roots);
  periods.Evaluate(values.Leaves(system));
  for (const engine::Event& event : system.events) {
    if (event.every == expr::kNoNode) continue;
    for (const double period : periods[event.every]) {
      if (period > 16 * SameInstant(span)) continue;
      return absl::InvalidArgumentError(absl::StrFormat(
          "the period of %s is %s; it must be positive, and long enough to change the time",
          event.path, NumberText(period)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Checkpoint> FromStartValues(const engine::System& system,
                                           const RunOptions& options) {
  expr::Evaluator values(system.graph, OfEachVariable(system, &engine::Variable::initial));
  values.Evaluate(options.values.Leaves(system));
  Checkpoint checkpoint{.t_start = options.t_start};
  for (const engine::Variable& each : system.variables) {
    const std::span<const double> start = values[each.initial];
    const auto bad = std::ranges::find_if(start, [](double x) { return !std::isfinite(x); });
    if (bad != start.end()) {
      return absl::InvalidArgumentError(
          absl::StrFormat("the start value of %s is not a finite number",
                          engine::ElementPath(each.path, each.size, bad - start.begin())));
    }
    checkpoint.state.insert(checkpoint.state.end(), start.begin(), start.end());
  }
  checkpoint.peaks.resize(checkpoint.state.size());
  return checkpoint;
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
  absl::StatusOr<Checkpoint> checkpoint =
      continues ? *options.checkpoint : FromStartValues(system, options);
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
  return Start{*grid, *std::move(checkpoint), first_row};
}

}  // namespace malkus::solve
