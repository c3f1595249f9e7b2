#include "server/analysis/sweep/plan.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "server/analysis/sweep/bands.h"
#include "server/base/messages.h"
#include "server/engine/expr/text.h"
#include "server/engine/solve/run/start.h"
#include "server/engine/solve/state/problem.h"
#include "server/io/convert/runs.h"
#include "server/language/flatten/prepare.h"

namespace malkus::sweep {
namespace {

using expr::Cat;

constexpr std::size_t kMostMaximaOfColumn = 10'000;
constexpr std::size_t kMostMaximaOfRun = 1'000'000;
constexpr int kMostPercentiles = 101;
// Of 8 bytes each: what one run keeps for its step response, and what the bands keep.
constexpr double kMostNumbersOfStep = 1e7;
constexpr double kMostNumbersOfBands = 2.5e8;

absl::StatusOr<Reduction> ReductionOf(const v1::SweepRequest& request) {
  Reduction reduction{.most_maxima = request.maxima()};
  for (const int number : request.statistics()) {
    if (number == v1::STATISTIC_UNSPECIFIED || !v1::Statistic_IsValid(number)) {
      return absl::InvalidArgumentError(Cat("this server has no statistic ", number));
    }
    const auto statistic = static_cast<v1::Statistic>(number);
    if (statistic == v1::STATISTIC_LYAPUNOV) {
      reduction.lyapunov = true;
    } else if (std::ranges::count(reduction.statistics, statistic) == 0) {
      reduction.statistics.push_back(statistic);
    }
  }
  if (request.statistics().empty()) reduction.statistics = {v1::STATISTIC_FINAL};
  if (request.has_after()) reduction.after = request.after();
  if (!std::isfinite(request.after()))
    return absl::InvalidArgumentError(base::Mention("after") + " must be a finite number");
  if (reduction.most_maxima > kMostMaximaOfColumn) {
    return absl::InvalidArgumentError(
        Cat("at most ", kMostMaximaOfColumn, " maxima can be kept, not ", request.maxima()));
  }
  const auto& recorded = request.options().overrides().record();
  reduction.with_time = std::ranges::find(recorded, "t") != recorded.end();
  return reduction;
}

// Values that make no model, such as 0 copies, fail only their own run. So a model is refused only
// if neither end of the sweep nor its middle will do.
absl::StatusOr<convert::PreparedRun> PrepareSomeRun(const v1::SweepRequest& request,
                                                    const Design& design,
                                                    const base::Limits& limits) {
  absl::Status first_fault;
  for (const std::uint64_t run :
       std::set<std::uint64_t>{0, design.run_count() / 2, design.run_count() - 1}) {
    absl::StatusOr<convert::PreparedRun> prepared =
        convert::PrepareRun(request.model(), request.options(), limits, design.PathsOf(run));
    if (prepared.ok()) return prepared;
    first_fault.Update(prepared.status());
  }
  return first_fault;
}

absl::Status CheckTextColumns(const v1::SweepRequest& request, const Design& design,
                              const convert::PreparedRun& run, const base::Limits& limits) {
  for (const RunTable::TextColumn& column : design.text_columns()) {
    std::vector<language::VariedPath> paths = design.PathsOf(0);
    for (std::size_t i = 0; i < paths.size(); ++i)
      paths[i].value = run.system->parameters[run.varied[i].parameter].values[0];
    // Unlike 0, it is fit for a count.
    paths.emplace_back(column.path).value = 1;
    if (language::Prepare(request.model(), request.options().overrides(), limits, paths).ok())
      return column.fault;
  }
  return absl::OkStatus();
}

absl::Status CheckPercentiles(const Plan& plan) {
  const auto is_fit = [&](double each) {
    return each >= 0 && each <= 100 && std::ranges::count(plan.bands, each) == 1;
  };
  if (plan.bands.size() > kMostPercentiles || !std::ranges::all_of(plan.bands, is_fit)) {
    return absl::InvalidArgumentError(Cat(base::Mention("bands"), " takes up to ", kMostPercentiles,
                                          " different percentiles, each from 0 to 100"));
  }
  if (solve::ColumnCount(*plan.shape.system) < 2)
    return absl::InvalidArgumentError(base::Mention("bands") + " needs a column other than time");
  if (!solve::HasRecordingEvents(*plan.shape.system)) return absl::OkStatus();
  return absl::InvalidArgumentError(Cat(base::Mention("bands"),
                                        " needs rows at the same times in all runs, which ",
                                        base::Mention("overrides.rows_when"), " does not give"));
}

// A step may take a small part of the run, so by default it gets up to 100 times the usual rows.
void RefineRowsForStep(convert::PreparedRun& run) {
  solve::RunOptions& options = run.options;
  if (options.dt || !options.times.empty() || solve::HasRecordingEvents(*run.system)) return;
  const auto columns = static_cast<double>(solve::ColumnCount(*run.system));
  for (const double intervals : {1e5, 1e4}) {
    const double dt = (options.t_end - options.t_start) / intervals;
    if (intervals * columns > kMostNumbersOfStep / 5 ||
        !solve::Grid::Make(options.t_start, options.t_end, dt).ok())
      continue;
    options.dt = dt;
    return;
  }
}

// Of what needs more than a few numbers for each column.
absl::Status CheckLargerReductions(const Plan& plan) {
  const double cells = static_cast<double>(plan.grid.last_row + 1) *
                       static_cast<double>(solve::ColumnCount(*plan.shape.system));
  const auto too_many = [&](const std::string& what, double most) {
    return absl::InvalidArgumentError(Cat(
        "a run has ", cells, " numbers in its rows, but ", what, " can take ", std::floor(most),
        "; choose fewer with ", base::Mention("overrides.record"), " and ", base::Mention("dt")));
  };
  if (plan.reduction.needs_step() && cells > kMostNumbersOfStep)
    return too_many("overshoot, rise and settling", kMostNumbersOfStep);
  if (plan.reduction.lyapunov && std::max(plan.reduction.after.value_or(-HUGE_VAL),
                                          plan.options.t_start) >= plan.options.t_end) {
    return absl::InvalidArgumentError(
        "a Lyapunov exponent needs some time to average over; give a later " +
        base::Mention("t_end"));
  }
  if (plan.bands.empty()) return absl::OkStatus();
  const auto each = static_cast<double>(plan.runs.count <= Bands::kExactRuns
                                            ? std::max<std::uint64_t>(plan.runs.count, 16)
                                            : Bands::kExactRuns + Bands::kNumbersOfDigest);
  if (cells * each > kMostNumbersOfBands)
    return too_many("the bands of so many runs", kMostNumbersOfBands / each);
  return CheckPercentiles(plan);
}

}  // namespace

absl::StatusOr<Plan> PlanOf(const v1::SweepRequest& request, std::shared_ptr<const RunTable> table,
                            const base::Limits& limits) {
  absl::StatusOr<Reduction> reduction = ReductionOf(request);
  if (!reduction.ok()) return reduction.status();
  absl::StatusOr<Design> design = Design::Create(
      {request.vary(), std::move(table), request.draws(), request.seed()}, limits.sweep_runs);
  if (!design.ok()) return design.status();
  absl::StatusOr<convert::PreparedRun> run = PrepareSomeRun(request, *design, limits);
  if (!run.ok()) return run.status();
  if (absl::Status status = CheckTextColumns(request, *design, *run, limits); !status.ok())
    return status;
  if (!request.options().has_seed()) run->options.seed = request.seed();
  if (reduction->after > run->options.t_end) {
    return absl::InvalidArgumentError(Cat("no row is at or after t = ", *reduction->after, " (",
                                          base::Mention("after"),
                                          "), since the runs end at t = ", run->options.t_end));
  }
  reduction->tolerances = {run->options.rtol, run->options.atol.value_or(0)};
  reduction->most_maxima =
      std::min(reduction->most_maxima,
               std::max<std::size_t>(kMostMaximaOfRun / solve::ColumnCount(*run->system), 1));
  if (reduction->needs_step() && !request.trajectories() && request.bands().empty())
    RefineRowsForStep(*run);
  const v1::RunSelection& selection = request.selection();
  Runs runs{selection.first(), std::max<std::uint64_t>(selection.stride(), 1)};
  if (runs.first < design->run_count())
    runs.count = (design->run_count() - 1 - runs.first) / runs.stride + 1;
  if (selection.has_count()) runs.count = std::min(runs.count, selection.count());
  const absl::StatusOr<solve::Grid> grid =
      solve::GridOf(*run->system, run->options, run->options.t_start);
  if (!grid.ok()) return grid.status();
  Plan plan{.design = *std::move(design),
            .runs = runs,
            .shape = {run->system, run->varied, run->ranges},
            .options = run->options,
            .reduction = *std::move(reduction),
            .trajectories = request.trajectories(),
            .warnings = run->warnings,
            .bands = {request.bands().begin(), request.bands().end()},
            .grid = *grid,
            .packed = request.packed()};
  if (absl::Status status = CheckLargerReductions(plan); !status.ok()) return status;
  return plan;
}

}  // namespace malkus::sweep
