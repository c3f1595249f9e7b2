#include "client/cli/fitting/fit_text.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/json_parts.h"
#include "client/cli/text.h"

namespace malkus::cli {
namespace {

std::string EquationLine(const v1::FittedEquation& equation) {
  std::string sum;
  for (const v1::FittedTerm& term : equation.terms()) {
    const bool negative = term.coefficient() < 0;
    absl::StrAppendFormat(&sum, "%s%.6g",
                          sum.empty() ? (negative ? "-" : "") : (negative ? " - " : " + "),
                          std::abs(term.coefficient()));
    if (term.name() == "1") continue;
    absl::StrAppend(&sum, "*", NeedsBrackets(term.name()) ? "(" + term.name() + ")" : term.name());
  }
  return absl::StrCat(equation.state(), "' = ", sum.empty() ? "0" : sum, "\n");
}

std::string EnsembleTable(const v1::FitResult& result) {
  int state_width = 8;
  int term_width = 4;
  for (const v1::FittedEquation& equation : result.equations()) {
    state_width = std::max(state_width, static_cast<int>(equation.state().size()) + 1);
    for (const auto& term : equation.ensemble())
      term_width = std::max(term_width, static_cast<int>(term.name().size()));
  }
  std::string rows;
  for (const v1::FittedEquation& equation : result.equations()) {
    for (const v1::TermStatistics& statistics : equation.ensemble()) {
      const v1::FittedTerm* term = FindTerm(equation, statistics.name());
      if (term == nullptr && statistics.inclusion() < kNotableInclusion) continue;
      absl::StrAppendFormat(&rows, "%-*s  %-*s  %12.6g  %9.2f  %.6g to %.6g\n", state_width,
                            equation.state() + "'", term_width, statistics.name(),
                            term != nullptr ? term->coefficient() : 0, statistics.inclusion(),
                            statistics.low(), statistics.high());
    }
  }
  if (rows.empty()) return rows;
  return absl::StrFormat("\n%-*s  %-*s  %12s  %9s  95 %% interval\n%s", state_width, "equation",
                         term_width, "term", "coefficient", "inclusion", rows);
}

std::string SpanJson(const v1::UnusedSpan& span) {
  const char* cause = span.cause() == v1::UnusedSpan::CAUSE_GLITCH      ? "glitch"
                      : span.cause() == v1::UnusedSpan::CAUSE_OTHER_LAW ? "other_law"
                                                                        : "gap";
  return JsonObjectOf({{"trajectory", absl::StrCat(span.trajectory())},
                       {"t_first", JsonNumber(span.t_first())},
                       {"t_last", JsonNumber(span.t_last())},
                       {"cause", JsonString(cause)}});
}

std::string ValidationJson(const v1::Validation& validation) {
  JsonMembers statistics;
  for (const v1::StateStatistics& state : validation.statistics()) {
    statistics.emplace_back(state.state(),
                            JsonObjectOf({{"data_mean", JsonNumber(state.data_mean())},
                                          {"data_std", JsonNumber(state.data_std())},
                                          {"surrogate_mean", JsonNumber(state.surrogate_mean())},
                                          {"surrogate_std", JsonNumber(state.surrogate_std())},
                                          {"distance", JsonNumber(state.distance())}}));
  }
  JsonMembers members = {
      {"verdict", JsonString(VerdictWord(validation))},
      {"reasons", JsonListOf(validation.reasons(), JsonString)},
      {"stays_finite", validation.stays_finite() ? "true" : "false"},
      {"horizon", JsonNumber(validation.horizon())},
      {"horizon_is_lower_bound", validation.horizon_is_lower_bound() ? "true" : "false"},
      {"persistence_horizon", JsonNumber(validation.persistence_horizon())},
      {"statistics", JsonObjectOf(statistics)}};
  if (validation.has_speedup()) members.emplace_back("speedup", JsonNumber(validation.speedup()));
  const auto run_json = [](const v1::HeldOutRun& run) {
    JsonMembers values;
    for (const v1::Definition& value : run.values())
      values.emplace_back(value.name(), JsonNumber(value.number()));
    return JsonObjectOf(
        {{"values", JsonObjectOf(values)}, {"validation", ValidationJson(run.validation())}});
  };
  if (!validation.held_out().empty())
    members.emplace_back("held_out", JsonListOf(validation.held_out(), run_json));
  return JsonObjectOf(members);
}

}  // namespace

const char* VerdictWord(const v1::Validation& validation) {
  return validation.verdict() == v1::Validation::VERDICT_GOOD       ? "good"
         : validation.verdict() == v1::Validation::VERDICT_DOUBTFUL ? "doubtful"
                                                                    : "bad";
}

const v1::FittedTerm* FindTerm(const v1::FittedEquation& equation, const std::string& name) {
  const auto term = std::ranges::find(equation.terms(), name, &v1::FittedTerm::name);
  return term == equation.terms().end() ? nullptr : &*term;
}

bool NeedsBrackets(const std::string& term) {
  int depth = 0;
  return std::ranges::any_of(term, [&depth](char c) {
    depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    return depth == 0 && std::string_view("+-<>=!&|~ ").find(c) != std::string_view::npos;
  });
}

std::string FitText(const v1::FitResult& result) {
  std::string text;
  for (const v1::FittedEquation& equation : result.equations()) text += EquationLine(equation);
  text += EnsembleTable(result);
  if (!result.has_validation()) return text;
  const v1::Validation& validation = result.validation();
  absl::StrAppend(&text, "\nverdict: ", VerdictWord(validation), "\n");
  for (const std::string& reason : validation.reasons())
    absl::StrAppend(&text, "  - ", reason, "\n");
  if (validation.has_speedup()) {
    // The second formatting spells 1.3e+02 as 130.
    const double rounded =
        std::strtod(absl::StrFormat("%.2g", validation.speedup()).c_str(), nullptr);
    absl::StrAppendFormat(&text, "  - the full model takes %g times as long to solve\n", rounded);
  }
  return text;
}

std::string FitJson(const v1::FitResult& result) {
  JsonMembers equations, ensembles;
  for (const v1::FittedEquation& equation : result.equations()) {
    JsonMembers terms, ensemble;
    for (const v1::FittedTerm& term : equation.terms())
      terms.emplace_back(term.name(), JsonNumber(term.coefficient()));
    for (const v1::TermStatistics& term : equation.ensemble()) {
      ensemble.emplace_back(term.name(), JsonObjectOf({{"inclusion", JsonNumber(term.inclusion())},
                                                       {"low", JsonNumber(term.low())},
                                                       {"high", JsonNumber(term.high())}}));
    }
    equations.emplace_back(equation.state(), JsonObjectOf(terms));
    ensembles.emplace_back(equation.state(), JsonObjectOf(ensemble));
  }
  JsonMembers members = {{"states", JsonListOf(result.states(), JsonString)},
                         {"inputs", JsonListOf(result.inputs(), JsonString)},
                         {"equations", JsonObjectOf(equations)}};
  if (std::ranges::any_of(result.equations(), &v1::FittedEquation::ensemble_size)) {
    members.emplace_back("ensemble", JsonObjectOf(ensembles));
  }
  if (result.has_validation())
    members.emplace_back("validation", ValidationJson(result.validation()));
  members.insert(members.end(), {{"rows_used", absl::StrCat(result.rows_used())},
                                 {"candidate_count", absl::StrCat(result.candidate_count())},
                                 {"unused", JsonListOf(result.unused(), SpanJson)},
                                 {"notes", JsonListOf(result.notes(), JsonString)},
                                 {"warnings", JsonListOf(result.warnings(), JsonString)},
                                 {"fit_seconds", JsonNumber(result.fit_seconds())}});
  return JsonObjectOf(members);
}

}  // namespace malkus::cli
