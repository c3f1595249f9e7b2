#include "server/analysis/identify/fit.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/analysis/identify/discovery.h"
#include "server/analysis/identify/regress/automatic_fit.h"
#include "server/analysis/identify/regress/classic_fit.h"
#include "server/analysis/identify/regress/ensemble.h"
#include "server/analysis/identify/result.h"
#include "server/analysis/identify/test_score.h"
#include "server/base/messages.h"
#include "server/io/tables/text.h"

namespace malkus::identify {
namespace {

constexpr std::uint32_t kLargestEnsemble = 10'000;

LibraryOptions ToLibraryOptions(const v1::TermLibrary& message, const base::Limits& limits) {
  LibraryOptions options = {.fourier = message.fourier(),
                            .terms = {message.terms().begin(), message.terms().end()},
                            .max_terms = limits.terms};
  if (message.has_degree()) options.degree = message.degree();
  for (const v1::ExcludedTerm& term : message.excluded())
    options.excluded.push_back({term.state(), term.term()});
  for (const v1::FixedTerm& term : message.fixed()) {
    options.fixed.push_back({term.state(), term.term(), term.coefficient()});
  }
  return options;
}

absl::Status ExplainConstantColumns(const Samples& samples, Remarks& remarks) {
  int moving = 0;
  for (int v = 0; v < samples.variables(); ++v) {
    const std::vector<double>& x = samples.x[v];
    if (std::ranges::adjacent_find(x, std::not_equal_to()) != x.end()) {
      moving += v < samples.states ? 1 : 0;
      continue;
    }
    remarks.warnings.push_back(
        absl::StrCat(samples.names[v], " is constant at ", tables::Shortest(x[0]), ", so ",
                     v < samples.states ? "its rate is 0 and " : "",
                     "its effect cannot be told from the other coefficients"));
  }
  if (moving > 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      samples.sources[0] + (samples.t.size() < 3
                                ? " has too few rows to fit"
                                : ": every state is constant, so there is nothing to fit"));
}

// Any function of an input with two values fits as well as a line does.
void ExplainSwitchedInputs(const Samples& samples, Remarks& remarks) {
  for (int v = samples.states; v < samples.variables(); ++v) {
    const auto [low, high] = std::ranges::minmax(samples.x[v]);
    const auto is_between = [&](double value) { return value > low && value < high; };
    if (low == high || std::ranges::any_of(samples.x[v], is_between)) continue;
    remarks.warnings.push_back(absl::StrCat(samples.names[v], " takes only the values ",
                                            tables::Shortest(low), " and ", tables::Shortest(high),
                                            ", so its effect between them is unknown"));
  }
}

}  // namespace

absl::Status CheckOptions(const v1::FitOptions& options) {
  if (!std::isfinite(options.threshold()) || options.threshold() < 0) {
    return absl::InvalidArgumentError(base::Mention("threshold") +
                                      " must be a finite number, and not negative");
  }
  if (!std::isfinite(options.ridge()) || options.ridge() < 0) {
    return absl::InvalidArgumentError(base::Mention("ridge") +
                                      " must be a finite number, and not negative");
  }
  if (options.has_ridge() && !options.has_threshold()) {
    return absl::InvalidArgumentError(base::Mention("ridge") +
                                      " belongs to the classic fit, so it needs " +
                                      base::Mention("threshold"));
  }
  if (options.ensemble() == 1 || options.ensemble() > kLargestEnsemble) {
    return absl::InvalidArgumentError(
        absl::StrCat(base::Mention("ensemble"), " needs 2 to ", kLargestEnsemble, " members"));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::FitResult> Fit(FitTask task, const base::Limits& limits, codegen::Cache& cache,
                                  base::Executor& executor) {
  const v1::FitOptions& options = task.options;
  if (absl::Status status = CheckOptions(options); !status.ok()) return status;
  const auto start = std::chrono::steady_clock::now();
  Remarks remarks = {.doubts = std::move(task.doubts)};
  const ColumnRoles roles = {{task.columns.states().begin(), task.columns.states().end()},
                             {task.columns.inputs().begin(), task.columns.inputs().end()},
                             task.columns.time()};
  if (std::cmp_greater(roles.states.size() + roles.inputs.size(), limits.terms)) {
    return base::OverLimit("the number of states and inputs", limits.terms, "--max-terms");
  }
  const auto after = options.has_after() ? std::optional(options.after()) : std::nullopt;
  absl::StatusOr<Samples> samples = CollectSamples(std::move(task.tables), roles, after, remarks);
  if (!samples.ok()) return samples.status();
  const auto tests = CollectTests(std::move(task.tests), roles, after, *samples, remarks);
  if (!tests.ok()) return tests.status();
  if (absl::Status status = ExplainConstantColumns(*samples, remarks); !status.ok()) return status;
  ExplainSwitchedInputs(*samples, remarks);
  absl::StatusOr<Library> library = Library::Create(ToLibraryOptions(options.library(), limits),
                                                    *samples, /*prune=*/!options.has_threshold());
  if (!library.ok()) return library.status();
  ClassicOptions classic = {.threshold = options.threshold()};
  if (options.has_ridge()) classic.ridge = options.ridge();
  const auto fitted = options.has_threshold()
                          ? FitClassic(*samples, *library, classic, executor, remarks)
                      : options.library().ByteSizeLong() > 0
                          ? FitAutomatically(*samples, *library, executor, remarks)
                          : Discover(*samples, *library, limits.terms, cache, executor, remarks);
  if (!fitted.ok()) return fitted.status();
  Regression& fit = **fitted;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  for (int state = 0; state < samples->states; ++state) {
    if (std::ranges::all_of(fit.coefficients[state], [](double c) { return std::isfinite(c); }))
      continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the coefficients of ", samples->names[state],
                     " overflow; change the units of the columns or of time"));
  }

  fit.DoubtChoice(remarks);
  v1::FitResult result = DescribeFit(*samples, *library, fit, remarks);
  result.set_fit_seconds(elapsed.count());
  if (options.ensemble() > 0) {
    const auto ensemble =
        RunEnsemble(fit, *library, static_cast<int>(options.ensemble()), options.seed(), executor);
    if (!ensemble.ok()) return ensemble.status();
    AddEnsemble(*ensemble, *library, result);
  }
  if (options.include_plot_data()) AddErrorCurves(fit, result);
  if (absl::Status status =
          ScoreTests(*tests, options.include_plot_data(), limits, cache, executor, result);
      !status.ok()) {
    return status;
  }
  if (options.skip_validation()) return result;
  const Evidence evidence = Validate(*samples, *library, fit, cache, executor);
  v1::Validation& validation = *result.mutable_validation();
  validation = DescribeValidation(*samples, evidence, remarks);
  if (options.include_plot_data()) *validation.mutable_comparison() = Compare(*samples, evidence);
  if (task.source_seconds_per_time && evidence.seconds_per_time > 0) {
    validation.set_speedup(*task.source_seconds_per_time / evidence.seconds_per_time);
  }
  const absl::Status status = ValidateHeldOut(std::move(task.held_out), roles, *samples, *library,
                                              fit, cache, executor, validation);
  if (!status.ok()) return status;
  return result;
}

}  // namespace malkus::identify
