#include "server/analysis/calibrate/calibrate.h"

#include <chrono>
#include <mutex>
#include <optional>

#include "server/analysis/calibrate/model_file.h"
#include "server/analysis/calibrate/request/findings.h"
#include "server/analysis/calibrate/search/weights.h"
#include "server/io/convert/free_paths.h"
#include "server/io/convert/runs.h"

namespace malkus::calibrate {
namespace {

// Passes on each new stage, and the best fit so far ten times a second.
class Progress {
 public:
  Progress(const Problem& problem,
           const std::function<void(const v1::CalibrationProgress&)>& report)
      : problem_(problem), report_(report) {}

  void Begin(const std::string& stage) {
    message_.set_stage(stage);
    message_.set_fraction(0);
    report_(message_);
  }

  // Thread-safe.
  void Watch(const Fit& fit, double fraction) {
    const double rss = ResidualSumOfSquares(problem_, fit);
    const std::lock_guard lock(mutex_);
    if (message_.values().empty() || rss < message_.rss()) {
      message_.mutable_values()->Assign(fit.values.begin(), fit.values.end());
      message_.set_rss(rss);
    }
    if (Clock::now() < next_) return;
    next_ = Clock::now() + kPeriod;
    message_.set_fraction(fraction);
    report_(message_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kPeriod{100};

  const Problem& problem_;
  const std::function<void(const v1::CalibrationProgress&)>& report_;
  std::mutex mutex_;
  v1::CalibrationProgress message_;
  Clock::time_point next_ = Clock::now() + kPeriod;
};

absl::Status FailedAtGuess(const Problem& problem, const FailedRun& run,
                           const Simulator& simulator) {
  const std::string where =
      problem.experiments.size() > 1 ? ", for " + problem.experiments[run.experiment].name : "";
  return convert::RunFailed(run.failure, convert::ToMessage(simulator.statistics()),
                            "the model fails at the guess" + where + ",");
}

absl::StatusOr<std::string> ModelWith(const v1::CalibrateRequest& request, const Setup& setup,
                                      const Fit& fit, const base::Limits& limits) {
  const Experiment& first = setup.problem.experiments[0];
  std::vector<language::VariedPath> estimates;
  for (int i = 0; const Experiment::Use use : first.uses)
    estimates.push_back(convert::AsVaried(request.estimate(i++).path(), fit.values[use.quantity]));
  return CalibratedModel(request.model(), setup.overrides, estimates, first.options.t_start,
                         first.options.t_end, limits);
}

}  // namespace

absl::StatusOr<v1::CalibrationResult> Calibrate(
    const v1::CalibrateRequest& request, std::span<const tables::Table> tables,
    const base::Limits& limits, codegen::Cache& cache, const base::Executor& executor,
    const std::function<void(const v1::CalibrationProgress&)>& report) {
  const absl::StatusOr<Setup> setup = SetUp(request, tables, limits);
  if (!setup.ok()) return setup.status();
  const Problem& problem = setup->problem;
  Simulator simulator(problem, cache, executor);
  VectorXd guesses(std::ssize(problem.quantities));
  for (Index j = 0; const Quantity& each : problem.quantities) guesses[j++] = each.guess;
  Optimum optimum{.starts = 0, .hits = 0};
  if (const std::optional<FailedRun> failed = Evaluate(simulator, guesses, optimum.fit))
    return FailedAtGuess(problem, *failed, simulator);
  simulator.LimitSteps();
  UseDifferencesForSteps(simulator, optimum.fit);

  Progress progress(problem, report);
  if (request.evaluate()) {
    WeighByLikelihood(simulator, optimum.fit);
  } else {
    progress.Begin("searching");
    SearchOptions options{.seed = request.seed(),
                          .watch = std::bind_front(&Progress::Watch, &progress)};
    if (request.has_starts()) options.starts = request.starts();
    optimum = Search(simulator, optimum.fit, options);
  }
  const Fit& fit = optimum.fit;

  v1::CalibrationResult result;
  result.set_converged(fit.ending == Fit::Ending::kConverged);
  result.set_rss(ResidualSumOfSquares(problem, fit));
  result.set_negative_log_likelihood(NegativeLogLikelihood(problem, fit) - SumOfDefects(fit) / 2);
  for (Index j = 0; const Quantity& each : problem.quantities) {
    v1::Estimate& estimate = *result.add_estimates();
    estimate.set_path(each.name);
    estimate.set_guess(each.guess);
    estimate.set_value(fit.values[j++]);
  }
  std::optional<Uncertainty> uncertainty;
  std::size_t telling = 0;
  ForEachFitted(problem, fit, [&](int e, int, const Measurement& each, double fitted) {
    result.set_measurements(result.measurements() + 1);
    telling += IsGiven(problem.experiments[e], each, fitted) ? 0 : 1;
  });
  if (!result.converged()) {
    result.add_warnings(WhyNotConverged(fit));
  } else if (telling <= problem.quantities.size()) {
    for (v1::Estimate& each : *result.mutable_estimates())
      each.set_standing(v1::Estimate::STANDING_UNDETERMINED);
    result.add_warnings(
        "there are no more measurements than unknowns, so their noise is unknown and no estimate "
        "has an error bar");
  } else {
    progress.Begin(request.profile() ? "profiling" : "finding the intervals");
    uncertainty = UncertaintyOf(simulator, fit,
                                request.profile()    ? Profiles::kAll
                                : request.evaluate() ? Profiles::kNone
                                                     : Profiles::kWhereNeeded);
    AddUncertainty(*setup, optimum, *uncertainty, result);
  }
  result.mutable_notes()->Add(setup->notes.begin(), setup->notes.end());
  result.mutable_warnings()->Add(setup->warnings.begin(), setup->warnings.end());
  AddNoise(*setup, simulator, fit, uncertainty ? &*uncertainty : nullptr, result);
  AddCourse(*setup, fit, result);
  result.set_starts(optimum.starts);
  result.set_starts_at_optimum(optimum.hits);
  result.set_evaluations(simulator.evaluations());
  if (request.include_plot_data())
    AddCurves(*setup, simulator, fit, uncertainty ? &*uncertainty : nullptr, result);
  *result.mutable_statistics() = convert::ToMessage(simulator.statistics());
  absl::StatusOr<std::string> model = ModelWith(request, *setup, fit, limits);
  if (!model.ok()) return model.status();
  result.set_model_yaml(*std::move(model));
  return result;
}

}  // namespace malkus::calibrate
