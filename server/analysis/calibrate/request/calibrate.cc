#include "server/analysis/calibrate/calibrate.h"

#include <chrono>
#include <mutex>
#include <optional>

#include "server/analysis/calibrate/model_file.h"
#include "server/analysis/calibrate/request/findings.h"
#include "server/analysis/calibrate/request/petab_results.h"
#include "server/analysis/calibrate/request/petab_setup.h"
#include "server/analysis/calibrate/search/likelihood.h"
#include "server/analysis/calibrate/search/weights.h"
#include "server/io/convert/runs.h"

namespace malkus::calibrate {
namespace {

// Passes on each new stage, and the best fit so far ten times a second.
class Progress {
 public:
  Progress(const Setup& setup, bool has_curves,
           const std::function<void(const v1::CalibrationProgress&)>& report)
      : setup_(setup), has_curves_(has_curves), report_(report) {}

  void Begin(const std::string& stage) {
    message_.set_stage(stage);
    message_.set_fraction(0);
    report_(message_);
  }

  // Thread-safe.
  void Watch(const Fit& fit, double fraction) {
    const Problem& problem = setup_.problem;
    const double rss = ResidualSumOfSquares(problem, fit);
    const double score = problem.is_stated() ? NegativeLogPosterior(problem, fit) : rss;
    const std::lock_guard lock(mutex_);
    if (message_.values().empty() || score < best_) {
      best_ = score;
      message_.mutable_values()->Assign(fit.values.begin(), fit.values.end());
      message_.set_rss(rss);
      message_.clear_curves();
      if (has_curves_) AddCurves(setup_, nullptr, fit, nullptr, *message_.mutable_curves());
    }
    if (Clock::now() < next_) return;
    next_ = Clock::now() + kPeriod;
    message_.set_fraction(fraction);
    report_(message_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kPeriod{100};

  const Setup& setup_;
  bool has_curves_;
  const std::function<void(const v1::CalibrationProgress&)>& report_;
  std::mutex mutex_;
  v1::CalibrationProgress message_;
  double best_ = 0;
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
  for (const auto& [path, quantity] : setup.written)
    estimates.emplace_back(path).value = quantity < 0 ? path.value : fit.values[quantity];
  return CalibratedModel(setup.model ? *setup.model : request.model(), setup.overrides, estimates,
                         first.options.t_start, first.options.t_end, limits);
}

// With no intervals yet.
v1::CalibrationResult FiguresOf(const Problem& problem, const Optimum& optimum) {
  const Fit& fit = optimum.fit;
  v1::CalibrationResult result;
  result.set_converged(fit.ending == Fit::Ending::kConverged);
  result.set_rss(ResidualSumOfSquares(problem, fit));
  result.set_negative_log_likelihood(NegativeLogLikelihood(problem, fit) - SumOfDefects(fit) / 2);
  for (const Experiment& each : problem.experiments)
    result.set_measurements(result.measurements() + each.record.measurements.size());
  for (Index j = 0; const Quantity& each : problem.quantities) {
    v1::Estimate& estimate = *result.add_estimates();
    estimate.set_path(each.name);
    estimate.set_guess(each.guess);
    estimate.set_value(fit.values[j++]);
  }
  result.set_starts(optimum.starts);
  result.set_starts_at_optimum(optimum.hits);
  if (!problem.is_stated()) return result;
  result.set_chi2(ChiSquared(problem, fit));
  if (NegativeLogPrior(problem, fit.values))
    result.set_negative_log_posterior(NegativeLogPosterior(problem, fit));
  result.mutable_optima()->Assign(optimum.scores.begin(), optimum.scores.end());
  return result;
}

bool ShowsNoise(const Problem& problem, const Fit& fit) {
  std::size_t telling = 0;
  ForEachFitted(problem, fit, [&](int e, int, const Measurement& each, double fitted) {
    telling += IsGiven(problem.experiments[e], each, fitted) ? 0 : 1;
  });
  return telling > problem.quantities.size();
}

}  // namespace

absl::StatusOr<v1::CalibrationResult> Calibrate(
    const v1::CalibrateRequest& request, std::span<const tables::Table> tables,
    const base::Limits& limits, codegen::Cache& cache, const base::Executor& executor,
    const std::function<void(const v1::CalibrationProgress&)>& report) {
  const std::unique_ptr<petab::Files> files = petab::Files::Read(request.model(), limits);
  const absl::StatusOr<Setup> setup =
      files ? SetUpPetab(*files, request, limits) : SetUp(request, tables, limits);
  if (!setup.ok()) return setup.status();
  const Problem& problem = setup->problem;
  Simulator simulator(problem, cache, executor);
  VectorXd guesses(std::ssize(problem.quantities));
  for (Index j = 0; const Quantity& each : problem.quantities) guesses[j++] = each.guess;
  Optimum optimum{.starts = 0, .hits = 0};
  const bool searches = !request.evaluate() && !problem.quantities.empty();
  const std::optional<FailedRun> failed = Evaluate(simulator, guesses, optimum.fit);
  // A PEtab problem's nominal values are no promise.
  if (failed && !(files && searches && EvaluateAtDraw(simulator, request.seed(), optimum.fit)))
    return FailedAtGuess(problem, *failed, simulator);
  simulator.LimitSteps();
  if (!files) UseDifferencesForSteps(simulator, optimum.fit);

  Progress progress(*setup, request.include_plot_data(), report);
  if (!searches) {
    WeighByLikelihood(simulator, optimum.fit);
  } else {
    progress.Begin("searching");
    SearchOptions options{.seed = request.seed(),
                          .watch = std::bind_front(&Progress::Watch, &progress)};
    if (request.has_starts()) options.starts = request.starts();
    optimum = Search(simulator, optimum.fit, options);
  }
  const Fit& fit = optimum.fit;

  v1::CalibrationResult result = FiguresOf(problem, optimum);
  std::optional<Uncertainty> uncertainty;
  if (!result.converged()) {
    result.add_warnings(WhyNotConverged(fit));
  } else if (!files && !ShowsNoise(problem, fit)) {
    for (v1::Estimate& each : *result.mutable_estimates())
      each.set_standing(v1::Estimate::STANDING_UNDETERMINED);
    result.add_warnings(
        "there are no more measurements than unknowns, so their noise is unknown and no estimate "
        "has an error bar");
  } else if (!problem.quantities.empty()) {
    progress.Begin(request.profile() ? "profiling" : "finding the intervals");
    uncertainty = UncertaintyOf(simulator, fit,
                                request.profile()             ? Profiles::kAll
                                : request.evaluate() || files ? Profiles::kNone
                                                              : Profiles::kWhereNeeded);
    AddUncertainty(*setup, optimum, *uncertainty, result);
  }
  result.mutable_notes()->Add(setup->notes.begin(), setup->notes.end());
  result.mutable_warnings()->Add(setup->warnings.begin(), setup->warnings.end());
  AddNoise(*setup, simulator, fit, uncertainty ? &*uncertainty : nullptr, result);
  AddCourse(*setup, fit, result);
  result.set_evaluations(simulator.evaluations());
  if (request.include_plot_data())
    AddCurves(*setup, &simulator, fit, uncertainty ? &*uncertainty : nullptr,
              *result.mutable_curves());
  if (files && request.include_tables()) AddTables(*files, *setup, fit, result);
  *result.mutable_statistics() = convert::ToMessage(simulator.statistics());
  absl::StatusOr<std::string> model = ModelWith(request, *setup, fit, limits);
  if (!model.ok()) return model.status();
  result.set_model_yaml(*std::move(model));
  return result;
}

}  // namespace malkus::calibrate
