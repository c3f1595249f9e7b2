#include "server/analysis/identify/result.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/analysis/identify/algebra/subset_search.h"
#include "server/analysis/identify/equation_tex.h"
#include "server/analysis/identify/regress/equation_fit.h"
#include "server/analysis/identify/surrogate.h"
#include "server/analysis/identify/validate/verdict.h"

namespace malkus::identify {
namespace {

// These keep a response within the 4 MiB that stock clients receive.
constexpr std::size_t kMostRemarks = 50;
constexpr std::size_t kMostSpans = 1000;
constexpr std::size_t kMostPlottedValues = 200'000;

void AddSentences(const std::vector<std::string>& sentences,
                  google::protobuf::RepeatedPtrField<std::string>& to) {
  for (std::size_t i = 0; i < std::min(sentences.size(), kMostRemarks); ++i)
    *to.Add() = sentences[i];
  if (sentences.size() > kMostRemarks)
    *to.Add() = absl::StrCat("and ", sentences.size() - kMostRemarks, " more");
}

// In order of time, and with stretches that successive refits dropped joined into one.
std::vector<UnusedSpan> JoinSpans(std::vector<UnusedSpan> spans, const Samples& samples,
                                  const Regression& fit) {
  std::ranges::sort(spans, {},
                    [](const UnusedSpan& s) { return std::tuple(s.trajectory, s.t_first); });
  std::vector<UnusedSpan> joined;
  auto next_piece = fit.pieces.begin();
  for (const UnusedSpan& span : spans) {
    const auto before = next_piece;
    while (next_piece != fit.pieces.end() &&
           std::tuple(next_piece->trajectory, samples.t[next_piece->begin]) <
               std::tuple(span.trajectory, span.t_first)) {
      ++next_piece;
    }
    if (!joined.empty() && before == next_piece && joined.back().trajectory == span.trajectory) {
      joined.back().t_last = span.t_last;
      joined.back().cause = std::max(joined.back().cause, span.cause);
    } else {
      joined.push_back(span);
    }
  }
  return joined;
}

void AddUnused(const std::vector<UnusedSpan>& spans, const Samples& samples, v1::FitResult& result,
               Remarks& remarks) {
  using enum UnusedSpan::Cause;
  for (const UnusedSpan& span : spans) {
    if (span.cause == kOtherLaw) {
      remarks.warnings.push_back(absl::StrFormat(
          "%sleft out t = %.10g to %.10g, which obeys other laws than the rest, as a start-up "
          "transient or a disturbance does",
          samples.sources.size() > 1 ? samples.sources[span.trajectory] + ": " : "", span.t_first,
          span.t_last));
    }
    if (std::cmp_greater_equal(result.unused_size(), kMostSpans)) continue;
    v1::UnusedSpan& message = *result.add_unused();
    message.set_trajectory(span.trajectory);
    message.set_t_first(span.t_first);
    message.set_t_last(span.t_last);
    message.set_cause(span.cause == kGap      ? v1::UnusedSpan::CAUSE_GAP
                      : span.cause == kGlitch ? v1::UnusedSpan::CAUSE_GLITCH
                                              : v1::UnusedSpan::CAUSE_OTHER_LAW);
  }
}

}  // namespace

v1::FitResult DescribeFit(const Samples& samples, const Library& library, const Regression& fit,
                          Remarks remarks) {
  v1::FitResult result;
  *result.mutable_surrogate() = SurrogateModel(samples, library, fit);
  for (int v = 0; v < samples.variables(); ++v) {
    if (v < samples.states) result.add_states(samples.names[v]);
    if (v >= samples.states && samples.IsMeasured(v)) result.add_inputs(samples.names[v]);
  }
  for (const Unmeasured& each : samples.unmeasured) {
    v1::UnmeasuredState& message = *result.add_unmeasured();
    message.set_name(each.name);
    message.set_kind(each.kind == Unmeasured::Kind::kRate  ? v1::UnmeasuredState::KIND_RATE
                     : each.kind == Unmeasured::Kind::kLag ? v1::UnmeasuredState::KIND_LAG
                                                           : v1::UnmeasuredState::KIND_DEAD_TIME);
    message.set_source(each.source);
    message.set_time(each.time);
  }
  for (int state = 0; state < samples.states; ++state) {
    v1::FittedEquation& equation = *result.add_equations();
    equation.set_state(samples.names[state]);
    equation.set_expression(result.surrogate().root().odes(state).expression());
    for (int term = 0; term < library.size(); ++term) {
      if (fit.coefficients[state][term] == 0) continue;
      v1::FittedTerm& message = *equation.add_terms();
      message.set_name(library[term].name);
      message.set_coefficient(fit.coefficients[state][term]);
      message.set_fixed(library.fixed(state).contains(term));
    }
    equation.set_tex(EquationTex(equation, samples.time_name));
  }
  AddUnused(JoinSpans(remarks.unused, samples, fit), samples, result, remarks);
  AddSentences(remarks.notes, *result.mutable_notes());
  AddSentences(remarks.warnings, *result.mutable_warnings());
  AddSentences(remarks.doubts, *result.mutable_warnings());
  result.set_rows_used(RowCount(fit.pieces));
  result.set_candidate_count(library.size());
  return result;
}

void AddEnsemble(const std::vector<std::vector<TermStatistics>>& ensemble, const Library& library,
                 v1::FitResult& result) {
  for (int state = 0; state < result.equations_size(); ++state) {
    for (const TermStatistics& statistics : ensemble[state]) {
      v1::TermStatistics& message = *result.mutable_equations(state)->add_ensemble();
      message.set_name(library[statistics.term].name);
      message.set_inclusion(statistics.inclusion);
      message.set_low(statistics.low);
      message.set_high(statistics.high);
    }
  }
}

void AddErrorCurves(Regression& fit, v1::FitResult& result) {
  for (int state = 0; state < result.equations_size(); ++state) {
    const std::vector<Subset> path =
        SearchSubsets(fit.Factors(state, fit.Candidates(state), {})[0], kMostTermsInAnEquation);
    for (const Subset& subset : path) {
      result.mutable_equations(state)->add_error_by_term_count(
          path[0].chi2 > 0 ? std::sqrt(subset.chi2 / path[0].chi2) : 0);
    }
  }
}

v1::Validation DescribeValidation(const Samples& samples, const Evidence& evidence,
                                  const Remarks& remarks) {
  const Verdict verdict = Judge(evidence, samples.names, remarks.doubts);
  v1::Validation validation;
  validation.set_verdict(verdict.grade == Grade::kGood       ? v1::Validation::VERDICT_GOOD
                         : verdict.grade == Grade::kDoubtful ? v1::Validation::VERDICT_DOUBTFUL
                                                             : v1::Validation::VERDICT_BAD);
  AddSentences(verdict.reasons, *validation.mutable_reasons());
  validation.set_stays_finite(!evidence.failure);
  validation.set_horizon(evidence.forecasts.horizon);
  validation.set_horizon_is_lower_bound(evidence.forecasts.lower_bound);
  validation.set_persistence_horizon(evidence.forecasts.persistence);
  for (int s = 0; evidence.has_statistics && s < std::ssize(evidence.states); ++s) {
    const Evidence::State& state = evidence.states[s];
    v1::StateStatistics& message = *validation.add_statistics();
    message.set_state(samples.names[s]);
    message.set_data_mean(state.data_mean);
    message.set_data_std(state.data_std);
    message.set_surrogate_mean(state.mean);
    message.set_surrogate_std(state.std);
    message.set_distance(state.distance);
  }
  return validation;
}

v1::Comparison Compare(const Samples& samples, const Evidence& evidence) {
  v1::Comparison comparison;
  if (evidence.opening.empty()) return comparison;
  const std::size_t first = evidence.first_row;
  const std::size_t end = PieceOf(Spans(samples.pieces), first).end;
  const std::size_t rows =
      std::min({end - first, kOpeningRows, kMostPlottedValues / (2 * samples.states + 1)});
  comparison.mutable_t()->Add(&samples.t[first], &samples.t[first] + rows);
  for (int s = 0; s < std::ssize(evidence.states); ++s) {
    v1::DataColumn& data = *comparison.add_data();
    data.set_name(samples.names[s]);
    data.mutable_values()->Add(&samples.x[s][first], &samples.x[s][first] + rows);
    v1::DataColumn& surrogate = *comparison.add_surrogate();
    surrogate.set_name(samples.names[s]);
    const std::vector<double>& run = evidence.opening[s];
    surrogate.mutable_values()->Add(run.data(), run.data() + std::min(rows, run.size()));
  }
  return comparison;
}

}  // namespace malkus::identify
