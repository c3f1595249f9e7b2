#include "server/analysis/lyapunov/lyapunov.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <string>

#include "server/analysis/lyapunov/meter.h"
#include "server/base/messages.h"
#include "server/base/poll.h"
#include "server/engine/expr/text.h"
#include "server/engine/solve/run/start.h"
#include "server/io/convert/runs.h"

namespace malkus::lyapunov {
namespace {

using base::Mention;

// A run with no given end is doubled until its errors are this share of its exponents,
constexpr double kSettled = 0.003;
// or until it has been doubled that often, or would take some seconds in all. Work is counted and
// not timed, so that the result repeats. Its unit is one number of the state through one step.
constexpr int kMostDoublings = 10;
constexpr double kMostWork = 2e8;
constexpr double kWorkOfStep = 100;
constexpr double kWorkOfStretch = 5'000;
// A model with no end gives no scale of time, and too short a run looks settled. So its run starts
// at one unit of time. It first doubles until a doubling takes this many steps, and half as many
// again as the one before, which shows that the model and not the marks set their number.
constexpr std::int64_t kLeastSteps = 2'000;
constexpr int kMostFirstDoublings = 40;
// Errors beyond this share deserve a warning.
constexpr double kDoubtful = 0.1;

absl::Status CheckHasNoRows(const v1::RunOptions& options) {
  if (absl::Status status = convert::CheckRowsAreEven(options); !status.ok()) return status;
  if (!options.has_dt() && options.overrides().record().empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(Mention(options.has_dt() ? "dt" : "overrides.record") +
                                    " has no effect, since exponents need no rows");
}

// False if the run has failed.
bool Finish(Meter& meter, const base::Executor& executor) {
  using enum Meter::Progress;
  for (Meter::Progress progress = kPaused; progress != kFinished;) {
    base::Poll();
    if (progress == kNeedsCompilation) executor.Compile([&meter] { meter.Compile(); });
    progress = meter.Advance(solve::Clock::now() + solve::kSlice);
    if (progress != kFailed) continue;
    if (meter.failure().of_server) throw std::runtime_error(meter.failure().cause);
    return false;
  }
  return true;
}

double WorkOf(const Meter& meter, const Subject& subject) {
  const double numbers = static_cast<double>(subject.coordinates.size()) * (1 + subject.directions);
  return static_cast<double>(meter.statistics().steps) * (numbers + kWorkOfStep) +
         static_cast<double>(meter.stretches()) * kWorkOfStretch;
}

void Describe(const Spectrum& spectrum, const Subject& subject, v1::LyapunovResponse& response) {
  for (const auto& [value, std_error] : spectrum.exponents) {
    response.add_exponents(value);
    response.add_std_errors(std_error);
  }
  response.set_state_size(subject.coordinates.size());
  response.set_after(spectrum.from);
  response.set_t_end(spectrum.to);
  const std::int64_t lost = subject.directions - std::ssize(spectrum.exponents);
  const bool is_complete =
      lost > 0 || (subject.taps.empty() && subject.directions == std::ssize(subject.coordinates));
  if (const auto dimension = spectrum.Dimension(is_complete)) response.set_dimension(*dimension);
  if (lost > 0) {
    response.add_warnings(expr::Cat(
        expr::Counted(lost, "exponent"), lost == 1 ? " is" : " are",
        " left out, as minus infinity or too far below 0 to follow; resets, sticking, held values "
        "and stiffness can all make a model forget a direction"));
  }
  if (spectrum.Doubt().value_or(0) > kDoubtful) {
    response.add_warnings("the exponents have not settled; give a later " + Mention("t_end") +
                          ", or leave out more of the start with " + Mention("after"));
  }
}

}  // namespace

absl::StatusOr<v1::LyapunovResponse> Exponents(const v1::LyapunovRequest& request,
                                               const base::Limits& limits, codegen::Cache& cache,
                                               const base::Executor& executor) {
  if (absl::Status status = CheckHasNoRows(request.options()); !status.ok()) return status;
  const auto began = std::chrono::steady_clock::now();
  const auto model = language::Prepare(request.model(), request.options().overrides(), limits, {});
  if (!model.ok()) return model.status();
  v1::RunOptions asked = request.options();
  const bool is_open =
      !asked.has_t_end() && !model->simulation.has_t_end() && model->inputs.empty();
  if (is_open)
    asked.set_t_end(1 + (asked.has_t_start() ? asked.t_start() : model->simulation.t_start()));
  absl::StatusOr<convert::PreparedRun> run = convert::RunOf(*model, asked, began);
  if (!run.ok()) return run.status();
  solve::RunOptions& options = run->options;
  if (absl::Status status =
          language::CheckRunMeetsInputs(run->inputs, options.t_start, options.t_end);
      !status.ok())
    return status;
  options.dt.reset();
  // Recorded inputs end, and the model's own end may be theirs.
  const bool may_extend = !request.options().has_t_end() && run->inputs.empty();
  const auto after = request.has_after() ? std::optional(request.after()) : std::nullopt;
  if (const auto start = solve::StartOf(*run->system, options); !start.ok()) return start.status();
  if (may_extend && after > options.t_start && std::isfinite(*after))
    options.t_end = std::max(options.t_end, 2 * *after - options.t_start);
  if (!(after.value_or(options.t_start) < options.t_end) || options.t_end <= options.t_start) {
    return absl::InvalidArgumentError(expr::Cat("no time is left to average over, since the run ",
                                                "ends at t = ", options.t_end, "; give a later ",
                                                Mention("t_end")));
  }
  const auto subject = SubjectOf(
      *run->system, options, request.has_count() ? std::optional(request.count()) : std::nullopt);
  if (!subject.ok()) return subject.status();

  Meter meter(*subject, options, after, /*insists=*/request.has_count(), cache);
  if (!Finish(meter, executor))
    return convert::RunFailed(meter.failure(), convert::ToMessage(meter.statistics()));
  v1::LyapunovResponse response;
  for (const v1::Problem& each : run->warnings) response.add_warnings(each.message());
  Spectrum spectrum = SpectrumOf(meter.marks(), options.t_start);
  int first_doublings = is_open ? kMostFirstDoublings : 0;
  std::int64_t steps = 0, last_added = 0;
  for (int i = 0; may_extend && i < kMostDoublings && !spectrum.exponents.empty();) {
    const std::int64_t added = meter.statistics().steps - steps;
    if (last_added > 0 && added >= kLeastSteps && 2 * added >= 3 * last_added) first_doublings = 0;
    steps += added;
    last_added = added;
    const bool is_short = first_doublings-- > 0;
    if (!is_short) ++i;
    if ((!is_short && spectrum.Doubt().value_or(1) <= kSettled) ||
        2 * WorkOf(meter, **subject) > kMostWork)
      break;
    const double t_end = 2 * spectrum.to - options.t_start;
    meter.ExtendTo(t_end);
    if (!Finish(meter, executor)) {
      response.add_warnings(
          expr::Cat("a longer run fails at t = ", meter.failure().t, ": ", meter.failure().cause));
      break;
    }
    spectrum = SpectrumOf(meter.marks(), after.value_or(std::lerp(options.t_start, t_end, 0.1)));
  }
  Describe(spectrum, **subject, response);
  *response.mutable_statistics() = convert::ToMessage(meter.statistics());
  response.mutable_statistics()->set_rows(0);
  return response;
}

}  // namespace malkus::lyapunov
