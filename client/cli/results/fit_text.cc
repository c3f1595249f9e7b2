#include "client/cli/results/fit_text.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/io/terminal.h"
#include "client/cli/results/sweep/sink.h"

namespace malkus::cli {
namespace {

bool NeedsBrackets(const std::string& term) {
  int depth = 0;
  return std::ranges::any_of(term, [&depth](char c) {
    depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    return depth == 0 && std::string_view("+-<>=!&|~ ").find(c) != std::string_view::npos;
  });
}

std::string ProductText(double size, const std::string& name) {
  return absl::StrFormat("%.6g%s", size, name == "1" ? "" : "*" + name);
}

std::string EnsembleTable(const v1::FitResult& result) {
  Cells rows = {{"equation", "term", " coefficient", "inclusion", "95 % interval"}};
  for (const auto& [state, coefficient, term] : NotableTerms(result)) {
    rows.push_back({state + "'", term.name(), absl::StrFormat("%.6g", coefficient),
                    absl::StrFormat("%.2f", term.inclusion()),
                    absl::StrFormat("%.6g to %.6g", term.low(), term.high())});
  }
  return rows.size() > 1 ? "\n" + AlignedText(rows, "llrrl") : "";
}

Json SpanJson(const v1::UnusedSpan& span) {
  return {{"trajectory", span.trajectory()},
          {"t_first", span.t_first()},
          {"t_last", span.t_last()},
          {"cause", EnumWord(v1::UnusedSpan::Cause_Name(span.cause()), "CAUSE_")}};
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

std::string TestText(const v1::TestScore& test) {
  std::string text =
      absl::StrCat("\ntest on ", test.name(), ", a free run over its ", test.rows(), " rows:\n");
  if (test.has_failure()) return text + "  - it " + FailureText(test.failure()) + "\n";
  for (const v1::StateError& error : test.errors()) {
    absl::StrAppendFormat(&text,
                          "  - %s has an RMSE of %.3g, against a standard deviation of %.3g\n",
                          error.state(), error.rmse(), error.data_std());
  }
  return text;
}

Json TestJson(const v1::TestScore& test) {
  Json json = {{"name", test.name()},
               {"rows", test.rows()},
               {"rmse", Json::object()},
               {"data_std", Json::object()}};
  for (const v1::StateError& error : test.errors()) {
    json["rmse"][error.state()] = error.rmse();
    json["data_std"][error.state()] = error.data_std();
  }
  if (test.has_failure()) json["error"] = FailureText(test.failure());
  return json;
}

}  // namespace

client::FitObserver ShowProgress(const std::string& indent) {
  return [indent, bar = std::make_shared<ProgressBar>()](const v1::FitProgress& progress) {
    bar->Update(indent + progress.stage(), progress.fraction());
  };
}

std::vector<ShownTerm> ShownTerms(const v1::FittedEquation& equation) {
  std::vector<ShownTerm> terms;
  for (const v1::FittedTerm& term : equation.terms()) {
    terms.push_back(
        {term.coefficient(), NeedsBrackets(term.name()) ? "(" + term.name() + ")" : term.name()});
  }
  return terms;
}

std::string SumText(const std::vector<ShownTerm>& terms,
                    std::string (*product)(double size, const std::string& name)) {
  std::string sum;
  for (const auto& [value, name] : terms) {
    const char* sign = sum.empty() ? (value < 0 ? "-" : "") : (value < 0 ? " - " : " + ");
    sum += sign + product(std::abs(value), name);
  }
  return sum.empty() ? "0" : sum;
}

std::vector<NotableTerm> NotableTerms(const v1::FitResult& result) {
  constexpr double kNotableInclusion = 0.25;
  std::vector<NotableTerm> notable;
  for (const v1::FittedEquation& equation : result.equations()) {
    for (const v1::TermStatistics& each : equation.ensemble()) {
      const auto term = std::ranges::find(equation.terms(), each.name(), &v1::FittedTerm::name);
      const bool chosen = term != equation.terms().end();
      if (chosen || each.inclusion() >= kNotableInclusion)
        notable.push_back({equation.state(), chosen ? term->coefficient() : 0, each});
    }
  }
  return notable;
}

std::string VerdictWord(const v1::Validation& validation) {
  return validation.verdict() == v1::Validation::VERDICT_GOOD       ? "good"
         : validation.verdict() == v1::Validation::VERDICT_DOUBTFUL ? "doubtful"
                                                                    : "bad";
}

std::string FitText(const v1::FitResult& result) {
  std::string text;
  for (const v1::FittedEquation& equation : result.equations())
    text += equation.state() + "' = " + SumText(ShownTerms(equation), ProductText) + "\n";
  for (const v1::UnmeasuredState& each : result.unmeasured()) {
    if (each.kind() != v1::UnmeasuredState::KIND_DEAD_TIME) continue;
    absl::StrAppendFormat(&text, "%s = delay(%s, %.6g)\n", each.name(), each.source(), each.time());
  }
  text += EnsembleTable(result);
  std::string tests;
  for (const v1::TestScore& test : result.tests()) tests += TestText(test);
  if (!result.has_validation()) return text + tests;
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
  return text + tests;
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
  json["unmeasured"] = Json::object();
  for (const v1::UnmeasuredState& each : result.unmeasured()) {
    Json& entry = json["unmeasured"][each.name()] = {
        {"kind", EnumWord(v1::UnmeasuredState::Kind_Name(each.kind()), "KIND_")},
        {"source", each.source()}};
    if (each.kind() != v1::UnmeasuredState::KIND_RATE) entry["time"] = each.time();
  }
  if (result.has_validation()) json["validation"] = ValidationJson(result.validation());
  for (const v1::TestScore& test : result.tests()) json["tests"].push_back(TestJson(test));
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
