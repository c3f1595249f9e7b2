#include "server/analysis/sweep/plan.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "server/base/messages.h"
#include "server/engine/expr/text.h"
#include "server/engine/solve/state/problem.h"
#include "server/io/convert/runs.h"
#include "server/language/flatten/prepare.h"

namespace malkus::sweep {
namespace {

using expr::Cat;

constexpr std::size_t kMostMaximaOfColumn = 10'000;
constexpr std::size_t kMostMaximaOfRun = 1'000'000;

absl::StatusOr<Reduction> ReductionOf(const v1::SweepRequest& request) {
  Reduction reduction{.most_maxima = request.maxima()};
  for (const int number : request.statistics()) {
    if (number == v1::STATISTIC_UNSPECIFIED || !v1::Statistic_IsValid(number)) {
      return absl::InvalidArgumentError(Cat("this server has no statistic ", number));
    }
    const auto statistic = static_cast<v1::Statistic>(number);
    if (std::ranges::count(reduction.statistics, statistic) == 0)
      reduction.statistics.push_back(statistic);
  }
  if (reduction.statistics.empty()) reduction.statistics = {v1::STATISTIC_FINAL};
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
  for (const Design::TextColumn& column : design.text_columns()) {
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

}  // namespace

absl::StatusOr<Plan> PlanOf(const v1::SweepRequest& request, const base::Limits& limits) {
  absl::StatusOr<Reduction> reduction = ReductionOf(request);
  if (!reduction.ok()) return reduction.status();
  absl::StatusOr<Design> design =
      Design::Create({request.vary(), request.has_table() ? &request.table() : nullptr,
                      request.draws(), request.seed(), request.sheet()},
                     limits.sweep_runs);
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
  reduction->most_maxima =
      std::min(reduction->most_maxima,
               std::max<std::size_t>(kMostMaximaOfRun / solve::ColumnCount(*run->system), 1));
  const v1::RunSelection& selection = request.selection();
  Runs runs{selection.first(), std::max<std::uint64_t>(selection.stride(), 1)};
  if (runs.first < design->run_count())
    runs.count = (design->run_count() - 1 - runs.first) / runs.stride + 1;
  if (selection.has_count()) runs.count = std::min(runs.count, selection.count());
  return Plan{.design = *std::move(design),
              .runs = runs,
              .shape = {run->system, run->varied, run->ranges},
              .options = run->options,
              .reduction = *std::move(reduction),
              .trajectories = request.trajectories(),
              .warnings = run->warnings};
}

}  // namespace malkus::sweep
