#include "server/io/convert/runs.h"

#include <chrono>

#include "absl/strings/str_cat.h"
#include "server/base/messages.h"
#include "server/engine/expr/text.h"
#include "server/io/convert/errors.h"

namespace malkus::convert {
namespace {

using base::Mention;

// Both messages have these fields, so the model's defaults are laid down and then the request's.
void Overlay(const auto& message, solve::RunOptions& options) {
  if (message.has_t_start()) options.t_start = message.t_start();
  if (message.has_t_end()) options.t_end = message.t_end();
  if (message.has_dt()) options.dt = message.dt();
  if (message.has_rtol()) options.rtol = message.rtol();
  if (message.has_atol()) options.atol = message.atol();
}

absl::StatusOr<solve::Solver> ToSolver(v1::Solver solver) {
  switch (solver) {
    case v1::SOLVER_UNSPECIFIED:
    case v1::SOLVER_AUTO:
      return solve::Solver::kAuto;
    case v1::SOLVER_TAYLOR:
      return solve::Solver::kTaylor;
    case v1::SOLVER_CVODE:
      return solve::Solver::kCvode;
    default:
      return absl::InvalidArgumentError(absl::StrCat("this server has no solver ", solver));
  }
}

}  // namespace

absl::StatusOr<PreparedRun> RunOf(const language::Prepared& model, const v1::RunOptions& options,
                                  std::chrono::steady_clock::time_point start) {
  const absl::StatusOr<solve::Solver> solver = ToSolver(options.solver());
  if (!solver.ok()) return solver.status();
  const bool has_times = !options.times().empty();
  const bool has_condition = !options.overrides().rows_when().empty();
  if (has_times && options.has_t_end()) {
    return absl::InvalidArgumentError(absl::StrCat("the run ends at the last of ", Mention("times"),
                                                   ", so leave out ", Mention("t_end")));
  }
  if (has_times + has_condition + options.has_dt() > 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("only one of ", Mention("dt"), ", ", Mention("times"), " and ",
                     Mention("overrides.rows_when"), " can say where the rows lie"));
  }
  if (!has_times && !options.has_t_end() && !model.simulation.has_t_end()) {
    return absl::InvalidArgumentError("the run has no end: give " + Mention("t_end") +
                                      ", or t_end in the model's `simulation`");
  }

  if (options.has_seed() && model.system->seed_parameter < 0) {
    return absl::InvalidArgumentError(Mention("options.seed") +
                                      " has no effect, since the model draws nothing at random");
  }
  PreparedRun run{.system = model.system,
                  .options = {.solver = *solver, .seed = options.seed()},
                  .varied = model.varied,
                  .inputs = model.inputs,
                  .warnings = model.warnings,
                  .ranges = model.ranges};
  Overlay(model.simulation, run.options);
  Overlay(options, run.options);
  run.options.times.assign(options.times().begin(), options.times().end());
  if (has_times) run.options.t_end = run.options.times.back();
  run.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return run;
}

absl::StatusOr<PreparedRun> PrepareRun(const v1::ModelSource& source, const v1::RunOptions& options,
                                       const base::Limits& limits,
                                       std::span<const language::VariedPath> varied) {
  const auto start = std::chrono::steady_clock::now();
  const auto model = language::Prepare(source, options.overrides(), limits, varied);
  if (!model.ok()) return model.status();
  absl::StatusOr<PreparedRun> run = RunOf(*model, options, start);
  if (!run.ok()) return run;
  const absl::Status status =
      language::CheckRunMeetsInputs(run->inputs, run->options.t_start, run->options.t_end);
  return status.ok() ? run : status;
}

absl::Status CheckRowsAreEven(const v1::RunOptions& options) {
  if (options.times().empty() && options.overrides().rows_when().empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      Mention(options.times().empty() ? "overrides.rows_when" : "times") +
      " is only for a simulation or a sweep");
}

v1::RunStatistics ToMessage(const solve::Statistics& statistics) {
  v1::RunStatistics message;
  message.set_solver(statistics.solver);
  message.set_steps(statistics.steps);
  message.set_switches(statistics.switches);
  message.set_events(statistics.events);
  message.set_rows(statistics.rows);
  message.set_stopped(statistics.stopped);
  message.set_cache_hit(statistics.cache_hit);
  message.set_compile_seconds(statistics.compile_seconds);
  message.set_solve_seconds(statistics.solve_seconds);
  for (const solve::ControllerStatistics& each : statistics.controllers) {
    v1::ControllerStatistics& controller = *message.add_controllers();
    controller.set_path(each.path);
    controller.set_ticks(each.ticks);
    controller.set_iterations(each.iterations);
    controller.set_unconverged(each.unconverged);
    controller.set_inaccurate(each.inaccurate);
    controller.set_undefined(each.undefined);
    controller.set_infeasible(each.infeasible);
    controller.set_seconds(each.seconds);
    controller.set_longest_seconds(each.longest_seconds);
  }
  return message;
}

absl::Status RunFailed(const solve::Failure& failure, const v1::RunStatistics& statistics,
                       std::string_view opening) {
  v1::RunFailure detail;
  detail.set_t(failure.t);
  detail.set_path(FitText(failure.path, kDetailBytes / 4));
  detail.set_cause(FitText(failure.cause, kDetailBytes / 2));
  *detail.mutable_statistics() = statistics;
  return WithDetail(
      absl::AbortedError(expr::Cat(opening, " at t = ", failure.t, ": ", failure.cause)), detail);
}

}  // namespace malkus::convert
