#include "client/cli/fitting/fit_text.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/json.h"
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

Json SpanJson(const v1::UnusedSpan& span) {
  const char* cause = span.cause() == v1::UnusedSpan::CAUSE_GLITCH      ? "glitch"
                      : span.cause() == v1::UnusedSpan::CAUSE_OTHER_LAW ? "other_law"
                                                                        : "gap";
  return {{"trajectory", span.trajectory()},
          {"t_first", span.t_first()},
          {"t_last", span.t_last()},
          {"cause", cause}};
}

Json ValidationJson(const v1::Validation& validation) {
  Json json = {{"verdict", VerdictWord(validation)},
               {"reasons", validation.reasons()},
               {"stays_finite", validation.stays_finite()},
               {"horizon", validation.horizon()},
               {"horizon_is_lower_bound", validation.horizon_is_lower_bound()},
               {"persistence_horizon", validation.persistence_horizon()},
               {"statistics", Json::object()}};
  for (const v1::StateStatistics& state : validation.statistics()) {
    json["statistics"][state.state()] = {{"data_mean", state.data_mean()},
                                         {"data_std", state.data_std()},
                                         {"surrogate_mean", state.surrogate_mean()},
                                         {"surrogate_std", state.surrogate_std()},
                                         {"distance", state.distance()}};
  }
  if (validation.has_speedup()) json["speedup"] = validation.speedup();
  for (const v1::HeldOutRun& run : validation.held_out()) {
    Json values = Json::object();
    for (const v1::Definition& value : run.values()) values[value.name()] = value.number();
    json["held_out"].push_back(
        {{"values", values}, {"validation", ValidationJson(run.validation())}});
  }
  return json;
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

Json FitJson(const v1::FitResult& result) {
  Json json = {
      {"states", result.states()}, {"inputs", result.inputs()}, {"equations", Json::object()}};
  const bool has_ensemble =
      std::ranges::any_of(result.equations(), &v1::FittedEquation::ensemble_size);
  for (const v1::FittedEquation& equation : result.equations()) {
    Json& terms = json["equations"][equation.state()] = Json::object();
    for (const v1::FittedTerm& term : equation.terms()) terms[term.name()] = term.coefficient();
    if (!has_ensemble) continue;
    Json& ensemble = json["ensemble"][equation.state()] = Json::object();
    for (const v1::TermStatistics& term : equation.ensemble())
      ensemble[term.name()] = {
          {"inclusion", term.inclusion()}, {"low", term.low()}, {"high", term.high()}};
  }
  if (result.has_validation()) json["validation"] = ValidationJson(result.validation());
  json["rows_used"] = result.rows_used();
  json["candidate_count"] = result.candidate_count();
  json["unused"] = Json::array();
  for (const v1::UnusedSpan& span : result.unused()) json["unused"].push_back(SpanJson(span));
  json["notes"] = result.notes();
  json["warnings"] = result.warnings();
  json["fit_seconds"] = result.fit_seconds();
  return json;
}

}  // namespace malkus::cli
